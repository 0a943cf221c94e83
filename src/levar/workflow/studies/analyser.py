"""One input of a batch: read it, apply a person's work, analyse it and write its result."""

from dataclasses import dataclass, replace
from pathlib import Path

import levar
from levar.base.progress import stage
from levar.io.marks.canvas import Canvas
from levar.io.marks.regions import regions_in_file
from levar.io.packing import unpack_truth
from levar.recipe.settings import Recipe
from levar.workflow.analysis import Analysis
from levar.workflow.detecting import earlier_for
from levar.workflow.exporting import write_result
from levar.workflow.kept import Kept, Work, has_counted, read_input, with_parts
from levar.workflow.record import RECORD, Record, fingerprint
from levar.workflow.studies.marking import corrected_by_marks
from levar.workflow.studies.plan import Task, Why


@dataclass(frozen=True)
class Analyser:
    """It knows nothing of the other inputs, so it can be sent to another process."""

    batch_recipe: Recipe
    folder: Path
    format: str
    overview: bool
    overwrite: bool
    kept: bool
    lazy: bool | None

    def __call__(self, task: Task) -> Record:
        item = task.item
        origin = fingerprint(item.files())
        earlier_image = None if task.since is None else earlier_for(item.path, task.since)
        scene, region = read_input(item, task.recipe, self.lazy)
        shape = scene.stacked + scene.shape
        kept = Kept.of(item.path, shape, task.recipe.variable) if self.kept else None
        record = task.earlier
        if record is None or task.why is Why.IMAGE:
            before = kept.record if kept else None
            path = self.folder / (task.name + RECORD)
            record = Record(path=path, shape=list(shape), work=before.work if before else {})
        taken = record.work
        canvas = Canvas(scene.shape, scene.georeference, scene.pixel_size)
        if item.region and (regions := regions_in_file(item.region, canvas)):
            record = replace(record, work=with_parts(record.work, regions=regions))
        work = Work.of(record)
        scene = work.apply(scene, item, region, task.recipe)
        if scene.truth is None and record.by_hand and record.truth is not None:
            scene = scene.replace(truth=unpack_truth(record.truth))
        if work.review and task.why is Why.SETTINGS:
            scene.notes += ("Its decisions were made under other settings.",)
        with stage(0.8):
            analysis = Analysis.run(scene, work.fitted(task.recipe), since=earlier_image)
            if analysis.detection.mismatch:
                raise ValueError(analysis.detection.mismatch)
            analysis = analysis.replace(review=work.review)
            if work.blind and work.marks is not None:
                are_new = not has_counted(record, record.work["marks"])
                analysis = corrected_by_marks(analysis, work.marks, overrule=are_new)
            analysis.work_out("found", "curve")
        if fingerprint(item.files()) != origin:
            raise ValueError(f"{item.path.name} changed while it was analysed. Run it again.")
        record = replace(
            record,
            source=None if item.bands else item.path,
            image=task.image,
            shape=list(shape),
            origin=origin,
            made_by=levar.__version__,
            batch_recipe=self.batch_recipe.to_dict(),
            work=with_parts(record.work, review=analysis.review),
            compared={} if task.why in (Why.SETTINGS, Why.VERSION) else record.compared,
        )
        record = write_result(
            analysis,
            record,
            task.earlier,
            format=self.format,
            overview=self.overview,
            overwrite=self.overwrite or task.why is not Why.IN_THE_WAY,
        )
        return kept.join(record, taken) if kept else record
