"""Give each control of a lesson's widget each of its values."""


def drive(widget):
    for name, control in widget.controls.items():
        first = control.value
        for value in getattr(control, "options", [not first] if isinstance(first, bool) else [0, 6, 64]):
            control.value = tuple(set(first) ^ {value}) if isinstance(first, tuple) else value
            assert name in repr(widget)
        control.value = first
