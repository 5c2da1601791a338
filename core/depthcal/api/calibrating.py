"""Make a calibrator from a method that was fitted on half of a run and certified on the other half."""

from depthcal.analysis import checking
from depthcal.api import methods
from depthcal.api.calibrator import Calibrator
from depthcal.api.calibrator.file import CalibratorFile
from depthcal.api.provenance import provenance
from depthcal.api.viewed import ViewedRun
from depthcal.display.sentences import calibrators, stopping, thinking
from depthcal.records.coverage import Coverage
from depthcal.records.errors import InputError, setting
from depthcal.records.privacy import ExportScope
from depthcal.records.questions import Question
from depthcal.store import reading

_ON_CONFIDENCE = ("final", "base-rate", "platt-per-language", "isotonic")
_ON_LONE_CONFIDENCE = ("temperature", "temperature-per-language")


def _shots(run: ViewedRun) -> dict[str, dict[str, tuple[Question, ...]]]:
    """Return per language and subject the solved examples that the run used. Equal sets are kept once."""
    if not (run.info.spec and run.info.spec.shots):
        return {}
    stored = reading.examples(run.snapshot.within(ExportScope(subjects=tuple(run.kept_subjects))))
    found: dict[str, dict[str, tuple[Question, ...]]] = {}
    for code, part in run.data.by_language():
        own = found[code] = {}
        for subject in sorted(set(part.subject)):
            if (code, subject) not in stored:
                raise InputError(
                    "A calibrator needs this run's solved examples. Some are of a subject that is left out, "
                    f"or the run was shared without its text. Widen {setting('subjects')}, or add the text "
                    f"with `depthcal attach {run.info.run}`."
                )
            if stored[code, subject] not in own.values():
                own[subject] = stored[code, subject]
    return found


def _shared_options(run: ViewedRun) -> dict[str, str]:
    """Return the hash of the options in each language whose measured questions all had the same."""
    if run.info.imported or not run.data.has_options:
        return {}
    hashes = {code: run.texts.options[rows] for code, rows in run.data.slices.items()}
    return {code: own[0] for code, own in hashes.items() if own[0] and len(own) > len(set(own)) == 1}


def remarks(run: ViewedRun, name: str | None, target: float) -> list[str]:
    """Return what a table of thresholds does not say: why this method, and where it is all or nothing."""
    fit, said = methods.half_fit(run, name)[0], []
    if name is None and methods.can_compare(run):
        said.append(calibrators.chosen_method(fit.method.id, methods.method_summary(run).verdict.recommended))
    return said + calibrators.extremes(methods.certificates(run, target, name), fit.constants)


def description(run: ViewedRun, name: str | None, target: float) -> list[str]:
    """Return lines that say what the calibrator will do in each language."""
    method = methods.half_fit(run, name)[0].method.id
    return [
        *calibrators.promises(
            method, methods.certificates(run, target, name), target, is_named=name is not None
        ),
        *remarks(run, name, target),
        *([thinking.calibrator(run.info.think)] if run.info.think else []),
        *(
            [stopping.stops_at(run.layer_numbers[-1], run.info.layer_numbers[-1])]
            if run.layers < run.uncut().layers
            else []
        ),
    ]


def calibrator(run: ViewedRun, name: str | None, target: float) -> Calibrator:
    """Return the very fit that was certified, with its thresholds."""
    info, view = run.info, run.current_view
    if view.confidence == "scaled-mean":
        raise InputError(f"A calibrator does its own scaling. Use {setting('confidence', 'geometric-mean')}.")
    fit, lens = methods.half_fit(run, name)
    certificates = methods.certificates(run, target, name)
    lone = not run.data.has_options or view.readout == "vocabulary"
    on_confidence = fit.method.id in _ON_CONFIDENCE or (lone and fit.method.id in _ON_LONE_CONFIDENCE)
    whole = run.unfiltered()
    file = CalibratorFile(
        method=fit.method.id,
        params=fit.method.params,
        needs_model=not on_confidence,
        info=info,
        view=whole.current_view,
        fitting=run.fitting,
        lens_parameters={} if on_confidence else lens,
        data_fingerprint=run.whole.fingerprint,
        target_error=target,
        status={found.language: found.status.value for found in certificates},
        thresholds={c.language: c.threshold for c in certificates if c.threshold is not None},
        coverage={c.language: Coverage(round(c.coverage * c.n), c.n) for c in certificates if c.coverage},
        most_options=int(run.whole.n_options.max()),
        shared_options=_shared_options(whole),
        samples=reading.most_samples(run.snapshot) if view.confidence == "self-consistency" else 0,
        same_answer=run.whole.same_answer,
        fitted_on=sorted(set().union(*checking.digests(whole.data, whole.texts))),
        shots=_shots(run),
        provenance=provenance(run, format="calibrator", out="calibrator.json", method=name, target=target),
    )
    return Calibrator(file, {"metadata": run.snapshot.store.all_metadata("")})
