import pytest

from depthcal.records import languages


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("DE_DE", "de"),
        ("deu_Latn", "de"),
        (" german ", "de"),
        ("arb_Arab", "ar"),
        ("arb_Latn", "ar-Latn"),
        ("no", "no"),
        ("zho_Hans", "zh"),
        ("zh_cn", "zh"),
        ("zh_tw", "zh-TW"),
        ("zh_hk", "zh-HK"),
        ("kor_Hang", "ko"),
        ("jpn_Jpan", "ja"),
        ("swh_Latn", "sw"),
        ("ES-LA", "es"),
        ("AR_XY", "ar"),
        ("und", "und"),
        ("ｄｅ.", "de"),
        ("Bengali", "bn"),
        ("Traditional Chinese", "zh-TW"),
    ],
)
def test_language_codes(text, code):
    assert languages.normalise(text) == code == languages.normalise(code)


def test_swahili_is_latin_unless_the_paper_s_grouping_is_asked_for():
    assert languages.groups(["en", "sw", "zh"])["Latin script"] == ["en", "sw"]
    assert languages.groups(["en", "sw", "zh"], paper_scripts=True)["Non-Latin script"] == ["sw", "zh"]
