# An agent that reads, edits and runs commands in one project.
# Replace /srv/project with the project's folder.

tools:
  readFile:
    risk: read
    paths:
      path: &project
        roots: [/srv/project]
        base: /srv/project # where the tools resolve relative paths
        except: [.env, .env.*, "*.pem", "*.key", .npmrc, .git] # a write to .git can make git run code
  listFiles: { risk: read, paths: { path: *project } }
  writeFile: { risk: reversible, paths: { path: *project }, spends: { edits: 1 } }
  editFile: { risk: reversible, paths: { path: *project }, spends: { edits: 1 } }
  deleteFile: { risk: irreversible, paths: { path: *project }, spends: { edits: 1 } } # asks

  readWebPage: { risk: read, untrusted: true, grounded: [url] }

  runCommand:
    risk: irreversible # any command that no rule allows asks
    let:
      parts: commands(args.command) # every command of the line, and every redirection or substitution
    rules:
      - allow: parts.all(c, c in ["pwd", "ls", "ls -la"]
          || c.matches("^git (status|diff|log)( (--short|--stat|--staged|--oneline|-[0-9]+))*$"))
        evenIfTainted: true # these only look
      # Tests run code that the agent wrote. Allow them where the agent is in a sandbox:
      # - allow: parts.all(c, c == "npm test")
      - deny: parts.exists(c, c.name in ["sudo", "su", "doas"])
        reason: Commands may not run as another user.

budgets:
  run-edits: { unit: edits, per: run, limit: 200 }
