"""The tasks that a plan calls for."""

from rushes.model.plan import Plan
from rushes.model.work import Kind, Outline, Series


def outline(plan: Plan) -> Outline:
    sounds = len(plan.sounds)
    if not plan.video:
        label = "+".join(f"{kbps}k" for kbps in plan.profile.music.bitrates)
        encode, finish = [Series(kind=Kind.MUSIC, count=sounds, label=label, share=1)], []
    else:
        assert plan.profile.video
        rungs = "+".join(plan.facts.rungs)
        # Sound goes first: it is one long task, and would otherwise be left running alone at the end.
        encode = [
            Series(kind=Kind.SOUND, count=sounds, share=0.05 * bool(sounds)),
            Series(kind=Kind.TEXT, count=bool(plan.texts)),
            Series(kind=Kind.CHUNK, count=len(plan.video.chunks), label=rungs, share=0.97 - 0.05 * bool(sounds)),
        ]
        ts = len(plan.video.rungs) + max(0, sounds - 1) if plan.profile.video.hls_segments == "ts" else 0
        finish = [
            Series(kind=Kind.PICTURES, count=1, share=0.01),
            Series(kind=Kind.DOWNLOAD, count=1, share=0.02),
            Series(kind=Kind.TS, count=ts),
        ]
    return Outline(
        plan=plan.fingerprint(),
        encode=tuple(series for series in encode if series.count),
        finish=tuple(series for series in finish if series.count),
        facts=plan.facts,
    )
