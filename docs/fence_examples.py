"""For the API reference: shows each docstring's closing `>>>` example as code."""

import griffe


class FenceExamples(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring and ">>> " in obj.docstring.value and "```" not in obj.docstring.value:
            obj.docstring.value = obj.docstring.value.replace(">>> ", "```pycon\n>>> ", 1) + "\n```"
