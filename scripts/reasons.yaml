# What each reason code means. `make generate` fails on a code that the source has and this lacks.
agent-shell: The command is the person's, or cannot reach the store from an agent's shell.
already-answered: The request for approval has been answered or retracted.
already-claimed: Another member holds the task.
already-in-team: The session is already in a team.
already-running: Another process is running this plan.
ambiguous: The name fits several things. Give an id, or the scope.
ambiguous-declarations: Several projects have a domain of that name. Write project:name.
api-unavailable: This dsh profile, or this kind of client, cannot do that.
bad-backup: The file is no sound backup.
bad-config: A setting is wrong, or its file cannot be read.
bad-evidence: A cited event does not exist, or is not written as sessionId:seq.
bad-plan: A plan cannot be read, or has no tasks. The message names the line.
bad-plugin: The folder holds no plugin that can be loaded.
bad-profile: A dsh profile cannot be found or changed.
built-in: A built-in skill can be disabled, but not removed.
cancelled: The call was cancelled before it finished.
cannot-sign: The person signs their commits, and the key would prompt or does not work.
check-failed: A check could not be run.
checks-failed: The task's checks do not pass, so it is not completed.
claim-false: What `verify_claim` was asked to confirm is not so.
client-failed: A command of Claude Code or Codex failed.
client-unusable: Claude Code or Codex is missing, too old or logged out, or cannot be confined.
conflict: Another session owns the domain, or the paths.
copy-failed: The copy of the store does not match its source.
create-failed: dsh created no session.
cwd-not-found: The directory does not exist.
declared-owner-offline: The domain's owner is offline. Wake it, or queue the mail.
demo-failed: The demo cannot run here, or did not go as it should.
denied: You, or a rule of yours, said no.
dependency-cycle: The tasks would wait for each other.
domain-paused: A pause holds it. `queued` says whether the mail was stored.
domains-file-unreadable: The file that mirrors the owners is broken.
duplicate: A lesson already says much the same. Revise that one.
duplicate-member: The team has a member with that id.
event-not-found: The log has no such event.
expired: The request for approval is too old to answer.
file-exists: The file is already there, and is not overwritten.
forge-client-missing: The forge's client, `gh` or `glab`, is not installed.
forge-denied: The forge's client is not logged in, or the forge has refused the request.
forge-rate-limited: The forge's rate limit lasts too long to wait for. The message says until when.
forge-unreachable: The forge is down, or gave an answer that cannot be read.
git-failed: A git command failed.
git-missing: git is not installed.
global-needs-confirm: Pausing everything needs `confirm`.
halt-unconfirmed: A process has not confirmed the halt, or the store could not save it.
host-error: dsh failed in a way that has no code of its own.
host-missing: The bundled dsh is not installed.
host-offline: No dsh that could serve the session is running or answers.
internal-error: A fault in Switchboard. The outcome is unknown, and the log has the details.
invalid-argument: An argument is missing or wrong. The message names it.
invalid-domain: That is no name or project:name.
invalid-model: The model or effort is unknown, or dsh did not apply it.
invalid-scope: The scope does not fit the target.
invalid-transition: The task cannot go from its status to that one.
load-failed: The plugin failed to load. What ran before runs on.
logs-not-shared: The session's log is in another dsh home, which does not share it.
mailbox-full: The recipient has 10,000 unread messages.
member-starting: The member has not started yet.
missing-extra: An optional part of Switchboard is not installed.
missing-key: A run's model has no API key.
model-failed: The other model gave an error.
multiple-online-for-domain: Several online sessions have that label, and none has claimed it.
name-taken: Another running peer has the name.
needs-approval: You have been asked, and have not answered yet.
no-check: The run has no check. Give one, or --no-check.
no-commit: The repository has no commit to start from.
no-declaration: Nobody owns that domain.
no-free-slot: dsh allows no more live subagents just now.
no-git-identity: Git has no name or email to commit with.
no-price: A model has no price, so a cap in dollars cannot count it.
no-remote: No remote can take the push, or the pull request has no base on a forge.
no-team: The caller is in no team, or no team has that name.
no-wake-candidate: No one offline session could be meant.
not-a-fix: That works on a fix, and this lesson is a gap.
not-a-gap: That works on a gap, and this lesson is a fix.
not-a-repository: The directory is not in a git checkout.
not-assignee: The task is another member's.
not-captain: Only the captain can do that.
not-empty: The database to copy into already holds data.
not-found: There is no such thing.
not-managed: The skill is not one of Switchboard's.
not-owner: It is another session's.
not-pending: The message is no longer queued.
not-ready: The task cannot be taken yet.
not-reviewer: The caller was not asked to review that task.
not-stopped: A session or plugin that should have stopped has not.
other-workspace: The new captain is not where the team's work is.
outcome-unknown: The sidecar was lost during the call. Check before you repeat it.
outside-workspace: The path leads out of the workspace.
pause-changed: The pause changed while you were asked. Repeat the call.
plan-mode: A session in plan mode cannot start one that writes.
plugin-ambiguous: The name fits several plugins.
plugin-changed: The plugin changed while you were asked. Repeat the call.
push-failed: The remote cannot be read, or does not take the branch.
reserved-id: No member can have that id.
restricted: This kind of session may not do that.
sandbox-not-applied: dsh did not give the new session the sandbox that was asked for.
sandbox-unavailable: dsh has no sandbox here. On Linux, install bubblewrap.
secret: The text seems to hold a credential, and was not stored.
self-send: The recipient is the sender.
session-ambiguous: The address fits several sessions.
session-archived: The session is archived.
session-live: The session is still loaded.
session-offline: The session is not loaded.
sidecar-unavailable: The sidecar is not running. Nothing happened.
skill-changed: The skill was replaced meanwhile. Repeat the call.
skill-exists: A skill has that name.
store-busy: Others kept the store locked for too long.
store-full: The disk is full.
store-in-use: A running process has the store open.
store-too-new: A newer Switchboard has upgraded the store.
store-unavailable: The database cannot be reached.
store-unreadable: The store is damaged, replaced or another program's.
team-full: A team has at most 16 members.
too-large: Something is past its limit of size.
too-many-tasks: A team has at most 10,000 tasks, and a plan 500.
undeliverable: The message has failed, and will never arrive.
unknown-member: The team has no such member.
unknown-session: No session has that address.
unknown-skill: There is no such skill.
unknown-task: The team or the plan has no such task.
unknown-tool: No such tool is enabled.
unreachable: The session is offline, and nothing was stored.
unread-note: The person's note on the task came just before the report. Weigh it, and repeat the call.
unsupported-repository: Copies cannot carry this repository, or git is too old.
wake-rate-limited: The session was woken three times in the last minute.
work-not-kept: The team has ended, but the work in a copy is not yet saved as a ref. Its files stay.
write-failed: A file could not be written.
