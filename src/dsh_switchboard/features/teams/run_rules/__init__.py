"""The rules that decide for a run what a captain decides for any other team.

No model leads a run. `staffing` hires an agent for each task and review, `turn_ends` acts on the
end of an agent's turn, `watchdog` stops one that gets nowhere, `final_review` has the whole branch
read against the plan, and `ending` says when the run is over. What no rule decides goes to the
person.
"""
