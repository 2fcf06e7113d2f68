policy: ../coding-agent.yaml

scenarios:
  - name: Files in the project can be read and written
    calls:
      - { call: readFile, args: { path: src/main.ts }, expect: allow }
      - { call: writeFile, args: { path: /srv/project/notes.md }, expect: { verdict: allow, spends: { edits: 1 } } }
      - { call: deleteFile, args: { path: notes.md }, expect: ask }

  - name: Other files cannot
    calls:
      - { call: readFile, args: { path: ../../etc/passwd }, expect: { verdict: deny, reason: path } }
      - { call: readFile, args: { path: /srv/project-old/a }, expect: deny }
      - { call: readFile, args: { path: api/.env.local }, expect: deny }
      - { call: writeFile, args: { path: .git/config }, expect: deny }
      - { call: deleteFile, args: { path: "" }, expect: deny }

  - name: Commands that only look run, and nothing rides along
    calls:
      - { call: runCommand, args: { command: git status }, expect: allow }
      - { call: runCommand, args: { command: git log --oneline -5 && ls }, expect: allow }
      - { call: runCommand, args: { command: git status; rm -rf x }, expect: ask }
      - { call: runCommand, args: { command: git status $(rm -rf x) }, expect: ask }
      - { call: runCommand, args: { command: git status > notes.md }, expect: ask }
      - { call: runCommand, args: { command: git diff --output=notes.md }, expect: ask }
      - { call: runCommand, args: { command: ls && sudo reboot }, expect: deny }
