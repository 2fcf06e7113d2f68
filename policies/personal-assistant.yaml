# An assistant with mail, a calendar and the web.
# Strangers write mail and pages, so after either is read, nothing leaves without approval.

tools:
  searchMail: { risk: read, untrusted: true }
  readMail: { risk: read, untrusted: true, grounded: [id] }
  searchWeb: { risk: read, untrusted: true }
  findContact: { risk: read }
  listEvents: { risk: read, untrusted: true } # anyone can send an invitation

  # A link that the model builds itself could carry private data out.
  readWebPage: { risk: read, untrusted: true, grounded: [url] }

  draftMail: { risk: reversible }
  archiveMail: { risk: reversible, grounded: [id], spends: { changes: 1 } }

  createEvent:
    risk: reversible
    grounded: [attendees]
    rules:
      - ask: has(args.attendees) && size(args.attendees) > 0
        reason: This sends invitations.
    spends: { changes: 1 }

  sendMail:
    risk: irreversible
    grounded: [to, cc, bcc] # no guessed addresses
    let:
      to: >-
        flatten([args.to, has(args.cc) ? args.cc : [], has(args.bcc) ? args.bcc : []])
    rules:
      - confirm: "true" # the user says yes in the chat
      - ask: size(to) > 5
        reason: This mail has more than five recipients.
    spends: { recipients: size(to) }

  deleteMail: { risk: irreversible, grounded: [id], spends: { changes: 1 } }

budgets:
  daily-mail: { unit: recipients, per: tenant, limit: 50, window: day }
  run-changes: { unit: changes, per: run, limit: 25 }

redact: { secrets: true } # keys and passwords in mail never reach the model
