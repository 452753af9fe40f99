"""The dense-network paper's experiments on a project's corpus."""

from dataclasses import asdict
from pathlib import Path
from typing import cast

from timbrel.corpus.manifest import data_hash
from timbrel.project.datasets import extract_dataset, extractor_for
from timbrel.project.layout import Project
from timbrel.report.attribute_figures import draw_comparison, draw_training_sizes
from timbrel.report.tables import write_table
from timbrel.studies.attributes_grid import EXPERIMENTS, Baseline, Grid, Job, Stack
from timbrel.studies.attributes_runs import MOST_SVR_CLIPS, Runner
from timbrel.studies.attributes_tables import by_training_size, compare, results
from timbrel.studies.corpus import usable_corpus
from timbrel.support.errors import CorpusError
from timbrel.support.files import hash_json
from timbrel.support.fingerprint import fingerprint
from timbrel.support.parallel import on_workers
from timbrel.support.progress import track
from timbrel.support.records import RunRecord, load_records, measured, save_records
from timbrel.tasks.attributes.settings import PAPER, PAPER_FRONT_END, AttributeParams, AttributeSettings
from timbrel.tasks.dense.examples import fixed_sample
from timbrel.tracking.lineage import lineage_tags
from timbrel.tracking.store import Store

TASK = "attributes"


class Study:
    """Each finished stack of networks is saved, so an interrupted study resumes where it stopped."""

    def __init__(self, project: Project, grid: Grid) -> None:
        self.project, self.grid = project, grid
        prepared = usable_corpus(project, TASK)
        clips, self.synthetic = prepared.clips, prepared.info.synthetic
        params, seed = cast(AttributeParams, project.task(TASK)), project.params.seed
        self.front_end = PAPER_FRONT_END if PAPER_FRONT_END in params.features else params.features[0]
        is_test = clips["split"] == "test"
        views = AttributeSettings(
            **PAPER | {"front_end": self.front_end, "speed_perturbation": True}
        ).training_views()
        development = clips[~is_test].iloc[fixed_sample((~is_test).sum(), grid.most_clips or len(clips))]
        test = extract_dataset(project, TASK, clips[is_test], views[:1])

        tags = lineage_tags(project, TASK, data_hash(clips), self.synthetic) | {"kind": "study"}
        code = fingerprint(Runner.__module__), extractor_for(project, TASK).version(views[0])
        key = hash_json([tags["data_hash"], code, asdict(grid), seed])
        name = f"{grid.name} study {project.corpus_name(TASK)}"
        self.run = RunRecord(key, f"{project.experiment(TASK)}-study", name, None, asdict(grid), tags=tags)
        self.runner = Runner(extract_dataset(project, TASK, development, views), test, seed, self.run)
        self.jobs: list[Job] = [*grid.stacks(len(development), self.front_end)]
        sizes = grid.sizes(len(development))
        self.jobs += [Baseline(size, self.front_end) for size in sizes if size <= MOST_SVR_CLIPS]

    def estimate(self) -> str:
        pending = [job for job in self._pending() if isinstance(job, Stack)]
        minutes = self.runner.seconds(pending) / 60
        time = f"{minutes / 60:.1f} hours" if minutes > 120 else f"{minutes:.1f} minutes"
        return f"{len(pending)} stacks of networks are left to train, which takes about {time} here."

    def conduct(self) -> Path:
        """Train what is missing, send every run to MLflow, and return the folder of figures and tables."""
        store, records = Store(self.project), []
        pending = self._pending()
        trained = on_workers(self.runner.run, pending)
        self.run.status = "RUNNING"
        with store.following(self.run), measured(self.run):
            for job in track(self.jobs, "study", unit="stack"):
                if job in pending:
                    save_records(self._path(job), next(trained))
                finished = load_records(self._path(job))
                store.send(finished)
                records += finished
            folder = self._write(records)
            store.put(store.run_id(self.run.key), folder)
        return folder

    def _pending(self) -> list[Job]:
        return [job for job in self.jobs if not self._path(job).exists()]

    def _path(self, job: Job) -> Path:
        return self.project.state / "studies" / TASK / f"{self.runner.key(job)}.json"

    def _write(self, records: list[RunRecord]) -> Path:
        folder = (
            self.project.reports / "studies" / TASK / f"{self.project.corpus_name(TASK)}-{self.grid.name}"
        )
        networks, corpus = results(records, "network"), self.run.tags["corpus"]
        if networks.empty:
            raise CorpusError(
                "No attribute is rated in both the training clips and the test clips. Rate some test clips."
            )
        tables = {
            "networks": networks,
            "4-training-size": by_training_size(networks, results(records, "svr")),
        }
        tables |= {experiment.name: compare(networks, experiment) for experiment in EXPERIMENTS}
        for name, table in tables.items():
            write_table(table.assign(corpus=corpus) if self.synthetic else table, folder / name)
        for each in EXPERIMENTS:
            draw_comparison(tables[each.name], list(each.arms), f"{each.title}: {corpus}", folder / each.name)
        draw_training_sizes(
            tables["4-training-size"], f"Training set size: {corpus}", folder / "4-training-size"
        )
        return folder
