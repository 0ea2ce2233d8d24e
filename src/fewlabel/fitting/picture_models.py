"""Decides whether a picture-and-text model joins the default encoder of pictures."""

from fewlabel.core import processes, progress
from fewlabel.core.errors import FewLabelError
from fewlabel.data import Dataset
from fewlabel.encoders.pretrained import image_model
from fewlabel.encoders.pretrained.defaults import DEFAULT_IMAGE_MODEL, PICTURE_AND_TEXT_MODEL
from fewlabel.encoders.pretrained.device import has_gpu
from fewlabel.encoders.pretrained.engine import usable_cpus
from fewlabel.fitting.context import FitContext
from fewlabel.fitting.teachers.naming import is_model, teacher_name
from fewlabel.methods.blends import BlendMethod

_MOST_PICTURES_ON_CPU = 20_000
# With both models, on one core: to convert them and encode the names, and for each picture.
_SETUP_SECONDS, _PICTURE_SECONDS = 20, 0.06
_SHARE_OF_TIME = 0.5  # of a time limit, for encoding


def default_picture_models(dataset: Dataset, context: FitContext, needs_names: bool) -> list[str]:
    """The encoders for pictures, where the user named none.

    The large one joins if some class has only its name, and at full effort if time allows.
    """
    joins = needs_names or _joins(dataset, context)
    return [DEFAULT_IMAGE_MODEL, PICTURE_AND_TEXT_MODEL] if joins else [DEFAULT_IMAGE_MODEL]


def _joins(dataset: Dataset, context: FitContext) -> bool:
    config = context.config
    # Whoever names a model as the teacher wants a student that does without it.
    has_teacher = any(is_model(teacher_name(each)) for each in config.teachers)
    is_wanted = config.effort == "full" or config.keeps_names
    if has_teacher or not (is_wanted and isinstance(config.method, BlendMethod)):
        return False
    if reason := processes.on_first(lambda: _obstacle(dataset, context)):
        context.notes.append(f"The encoder {PICTURE_AND_TEXT_MODEL} was left out, since {reason}.")
    return not reason


def _obstacle(dataset: Dataset, context: FitContext) -> str:
    """Why the fit does without the picture-and-text model, or "" if it need not."""
    if not has_gpu() and len(dataset.inputs) > _MOST_PICTURES_ON_CPU:
        return (
            f"there are over {_MOST_PICTURES_ON_CPU:,} pictures. As a --teacher, it would see "
            "only a few hundred"
        )
    pictures = 0 if has_gpu() else len(dataset.inputs) + context.test_rows
    seconds = _SETUP_SECONDS + pictures * _PICTURE_SECONDS / usable_cpus()
    if seconds > _SHARE_OF_TIME * context.budget.left:
        return "the time limit is too short"
    try:
        image_model(PICTURE_AND_TEXT_MODEL)
    except FewLabelError as error:
        progress.warn(f"Going on with the smaller encoder alone. {error}")
        return "it could not be downloaded"
    return ""
