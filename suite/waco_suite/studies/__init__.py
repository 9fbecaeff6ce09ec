"""Experiments. Internal.

A study is a module with `run` and `present`. The parameters of `run` after the session are the options of
its command, and its docstring is the help. Only `run` may need extras.
"""

# Each study's module, within this folder.
STUDIES = {
    **{
        name: f"model.{name}"
        for name in ("extractors", "curves", "loss", "search", "coupling", "compilers", "quality")
    },
    "hyte": "hyte",
    "stardust": "stardust",
}
