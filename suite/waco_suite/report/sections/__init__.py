"""One module for each section of a report. Its `blocks` gives what the section holds, perhaps nothing."""

# The sections of a run, in order: the anchor, the module or `module.function`, and the title.
SECTIONS = {
    "summary": ("summary", "Summary"),
    "sweeps": ("sweeps", "Sweeps"),
    "orderings": ("sweeps.orderings", "Renumbered matrices"),
    "cases": ("rivals", "Against every method"),
    "rates": ("rates", "GFLOP/s by matrix and method"),
    "roofline": ("hardware", "Against the limit"),
    "paper": ("published", "Beside the paper"),
    "profiles": ("profiles", "Performance profiles"),
    "spread": ("spread", "Best and worst cases"),
    "kinds": ("breakdown", "By kind and cache"),
    "causes": ("causes", "Causes of the wins"),
    "effort": ("effort", "Measurements spent"),
    "calls": ("calls", "When tuning pays"),
    "tuning": ("tuning", "Tuning time"),
    "patterns": ("matrices", "Patterns and schedules"),
    "failures": ("record.failures", "Failures"),
    "machine": ("record.machine", "Machine and software"),
    "methods": ("record.methods", "Methods"),
}
# Those of an earlier run in a long history.
BRIEF = ("summary", "failures", "machine")
