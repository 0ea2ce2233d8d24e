"""The roles that a user states for columns, as `--role COL=ROLE`."""

from collections.abc import Sequence

from fewlabel.core.errors import FewLabelError
from fewlabel.core.wording import quoted
from fewlabel.data.dataset import Role
from fewlabel.data.io.sheet import Sheet

_ROLES: tuple[Role, ...] = ("text", "category", "number", "date")


def stated_roles(
    sheet: Sheet, given: Sequence[str] | None, label: str, label_role: Role = "category"
) -> dict[str, Role]:
    """Each role by its column's name in `sheet`. The `label` column can only have `label_role`."""
    roles: dict[str, Role] = {}
    for entry in [given] if isinstance(given, str) else given or ():
        column, _, word = entry.rpartition("=")
        role = next((role for role in _ROLES if role == word.strip().lower()), None)
        if role is None or not column.strip():
            raise FewLabelError(
                f"--role {quoted(entry)} is not a column and its role. "
                f"Write it as COLUMN=ROLE, where ROLE is one of {', '.join(_ROLES)}."
            )
        name = sheet.require(column, "Name one of them with --role.")
        if roles.setdefault(name, role) != role:
            raise FewLabelError(
                f"--role makes column {quoted(name)} both {roles[name]} and {role}. Keep one."
            )
        if name == label and role != label_role:
            raise FewLabelError(
                f"Column {quoted(name)} holds the labels, so its role can only be {label_role}."
            )
    return roles
