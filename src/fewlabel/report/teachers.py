"""What the report says of the teachers."""

from fewlabel.core.wording import listed
from fewlabel.report.facts import Facts


def teacher_use(teacher: Facts, facts: Facts) -> str:
    """On which classes a teacher was followed, in a few words."""
    if not teacher["trusted"]:
        return "not used"
    names = [each["name"] for each in facts["classes"]]
    others = [name for index, name in enumerate(names) if index not in teacher["trusted"]]
    if len(others) > len(teacher["trusted"]):
        return f"used only for {listed([names[index] for index in teacher['trusted']])}"
    return f"used, but not for {listed(others)}" if others else "used"
