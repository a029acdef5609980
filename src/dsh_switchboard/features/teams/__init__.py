"""Teams: members and tasks are described once, and the work then flows by itself.

The parts stand in a line, and each imports only from those after it: `tools`, `forming`,
`scheduler` and `jobs`, `controls`, `dispatch`, `notices`, `diagnosis`, `tasks`, `members`, and the
records of the team and its branch. `docs/explanation/architecture.md` says what each does.
"""
