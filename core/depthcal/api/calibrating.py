"""From a run's half fit to a calibrator that can be taken away."""

from dataclasses import replace

from depthcal.analysis import checking
from depthcal.analysis.abstention import Status
from depthcal.api.calibrator import Calibrator
from depthcal.api.calibrator.file import CalibratorFile
from depthcal.api.calibrator.model import ModelAccess
from depthcal.api.methods import Methods
from depthcal.api.provenance import provenance
from depthcal.api.viewed import ViewedRun
from depthcal.records.errors import InputError, setting
from depthcal.records.privacy import ExportScope
from depthcal.records.questions import Question
from depthcal.store import reading
from depthcal.store.sharing import SharedStore

_ON_CONFIDENCE = ("final", "base-rate", "platt-per-language", "isotonic")
_ON_LONE_CONFIDENCE = ("temperature", "temperature-per-language")


def _shots(viewed: ViewedRun) -> dict[str, dict[str, tuple[Question, ...]]]:
    """Per language and subject, the solved examples that the run used. Equal ones stand once."""
    if not (viewed.info.spec and viewed.info.spec.shots):
        return {}
    shared = SharedStore(viewed.stored.store, ExportScope(subjects=tuple(viewed.subjects)))
    stored = reading.examples(shared, viewed.info.run)
    found: dict[str, dict[str, tuple[Question, ...]]] = {}
    for code, part in viewed.data.by_language():
        own = found[code] = {}
        for subject in sorted(set(part.subject)):
            if (code, subject) not in stored:
                raise InputError(
                    "A calibrator needs this run's solved examples. Some are of a subject that is left out, "
                    f"or the run was shared without its text. Widen {setting('subjects')}, or add the text "
                    f"with `depthcal attach {viewed.info.run}`."
                )
            if stored[code, subject] not in own.values():
                own[subject] = stored[code, subject]
    return found


def calibrator(methods: Methods, name: str | None, target: float) -> Calibrator:
    """The very fit that was certified, with its thresholds."""
    viewed = methods.viewed
    info, view, store = viewed.info, viewed.view, viewed.stored.store
    if view.confidence == "scaled-mean":
        raise InputError(f"A calibrator does its own scaling. Use {setting('confidence', 'geometric-mean')}.")
    fit, lens = methods.half_fit(name)
    certificates = methods.certificates(target, name)
    lone = not viewed.data.has_options or view.readout == "vocabulary"
    on_confidence = fit.method.id in _ON_CONFIDENCE or (lone and fit.method.id in _ON_LONE_CONFIDENCE)
    samples = max(held.samples for held in reading.cached_items(store, info.run).values() if held.listed)
    whole = viewed.under(replace(view, languages=(), subjects=()))
    file = CalibratorFile(
        method=fit.method.id,
        params=fit.method.params,
        needs_model=not on_confidence,
        info=info,
        view=whole.view,
        fitting=methods.fitting,
        lens_parameters={} if on_confidence else lens,
        data_fingerprint=viewed.whole.fingerprint,
        target_error=target,
        status={found.language: found.status.value for found in certificates},
        thresholds={
            c.language: c.calibrated_threshold for c in certificates if c.calibrated_threshold is not None
        },
        raw_thresholds={
            found.language: found.raw_threshold
            for found in certificates
            if found.status is Status.AS_IT_IS
            and found.calibrated_threshold is None
            and found.raw_threshold is not None
        },
        samples=samples if view.confidence == "self-consistency" else 0,
        same_answer=viewed.whole.same_answer,
        fitted_on=sorted(set().union(*checking.digests(whole.data, whole.texts))),
        shots=_shots(viewed),
        provenance=provenance(viewed, methods.fitting),
    )
    return Calibrator(file, ModelAccess(remembered=store.all_metadata("")))
