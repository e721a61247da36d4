"""What the name of a covariate suggests. Letter case, digits and separators play no part."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_ID_WORDS = _set_of("id ids code number num no nr name key")
_SUBJECT_WORDS = _set_of("subject subjects subj sub participant participants person individual")
_FAMILY_WORDS = _set_of("family fam household pedigree sibship litter cage twinpair dyad")
# These may name subjects or families, but also something about them, as `patient` often does.
_PERHAPS_SUBJECT_WORDS = _set_of(
    "patient volunteer child donor animal mouse rat monkey id eid fid iid pid rid sid ptid ursi "
    "guid"
)
_PERHAPS_FAMILY_WORDS = _set_of("mother father pair couple")
_UNIT_WORDS = _SUBJECT_WORDS | _FAMILY_WORDS | _PERHAPS_SUBJECT_WORDS | _PERHAPS_FAMILY_WORDS
_SITE_WORDS = _set_of("site sites scanner center centre hospital clinic institution")
# These name sites only alone, or after a word about scanning: `lesion_location` is no site.
_PERHAPS_SITE_WORDS = _set_of(
    "lab laboratory facility location machine manufacturer vendor protocol batch cohort study "
    "dataset"
)
_SCANNING_WORDS = _set_of("scan scanner scanning mri mr imaging acquisition recording study data")
_PREPOSITIONS = _set_of("in at to from per")
_COUNT_WORDS = _set_of("n num number no nr of total usable good retained kept remaining valid")
_VOLUME_WORDS = _set_of("volumes vols nvolumes nvols frames nframes timepoints ntimepoints trs")
_MOTION_WORDS = _set_of("fd meanfd fdmean mfd framewise displacement motion movement rms dvars")
_TIME_WORDS = _set_of("time timestamp t step snapshot date hour day week month year")


def is_of_subjects(name: str) -> bool:
    """As `subject`, `participant_id` and `SUBJID` are."""
    return _last_word_of_id(name) in _SUBJECT_WORDS


def is_of_units(name: str) -> bool:
    """As those of subjects are, and `family` and `litter_id`."""
    return _last_word_of_id(name) in _SUBJECT_WORDS | _FAMILY_WORDS


def may_be_of_subjects(name: str) -> bool:
    """As those of subjects are, and `patient` and `mouse`."""
    return _last_word_of_id(name) in _SUBJECT_WORDS | _PERHAPS_SUBJECT_WORDS


def may_be_of_units(name: str) -> bool:
    """As any of those are, and `mother` and `twin_pair`."""
    return _last_word_of_id(name) in _UNIT_WORDS


def is_of_sites(name: str) -> bool:
    """As `SITE_ID`, `mri_scan_site` and `scanner_model` are, but not `minutes_in_scanner`."""
    words, _ = _stem(name)
    if words[-1:] in (["model"], ["type"]):
        words = words[:-1]
    if not words or _PREPOSITIONS.intersection(words):
        return False
    *before, last = words
    return last in _SITE_WORDS or (last in _PERHAPS_SITE_WORDS and set(before) <= _SCANNING_WORDS)


def is_of_times(name: str) -> bool:
    """As `time` and `day` are, but not `reaction_time`."""
    words, _ = _stem(name)
    return len(words) == 1 and words[0] in _TIME_WORDS


def is_of_scan_lengths(name: str) -> bool:
    """As `n_volumes` and `scan_length` are, but not `censored_volumes` or `brain_volume`."""
    words = [word.lower() for word in _WORD.findall(name)]
    rest = "".join(word for word in words if word not in _COUNT_WORDS)
    return rest in _VOLUME_WORDS or rest in ("scanlength", "scanduration")


def is_of_motion(name: str) -> bool:
    """As `mean_fd`, `MeanFD`, `head_motion` and `relative_rms` are."""
    words = {word.lower() for word in _WORD.findall(name)}
    return not words.isdisjoint(_MOTION_WORDS)


def _last_word_of_id(name: str) -> str | None:
    """None for a name of several words that is no id, such as `age_mother`."""
    words, has_id_word = _stem(name)
    if words and (len(words) == 1 or has_id_word or words[-1] == "pair"):
        return words[-1]
    return None


def _stem(name: str) -> tuple[list[str], bool]:
    """The name's words without a last one like "id", and whether it had one."""
    words = [word.lower() for word in _WORD.findall(name) if len(word) > 1 or len(name) == 1]
    if len(words) > 1 and words[-1] in _ID_WORDS:
        return words[:-1], True
    for ending in _ID_WORDS:  # as in SUBJID
        if words and words[-1].endswith(ending):
            stem = words[-1].removesuffix(ending)
            if stem in _UNIT_WORDS | _SITE_WORDS | _PERHAPS_SITE_WORDS:
                return [*words[:-1], stem], True
    return words, False
