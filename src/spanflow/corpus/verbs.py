"""The forms of a Hindi verb, spelt as `phrases` folds them: no nukta, and anusvara for chandrabindu."""

_AFTER_ANY = "ता ती ते तीं ना नी ने कर के"
_AFTER_CONSONANT = "ा ी े ीं ें ो ूं िए िये िएगा ियेगा ेगा ेगी ेंगे ेंगी ोगे ोगी ूंगा ूंगी"
_AFTER_VOWEL = "या यी ये यीं यें ई ईं ए एं ओ ऊं इए इये इएगा एगा एगी एंगे एंगी येगा येगी येंगे ओगे ओगी ऊंगा ऊंगी"
_IRREGULAR = {
    "कर": "किया की किए किये कीं कीजिए कीजिये",
    "हो": "हुआ हुई हुए हुईं हुये हुयी हों होगा होगी होगे होंगे होंगी",
    "जा": "गया गई गयी गए गये गईं गयीं",
    "दे": "दिया दी दिए दिये दीं दो दें दूं देगा देगी देंगे देंगी दोगे दोगी दूंगा दूंगी दीजिए दीजिये",
    "ले": "लिया ली लिए लिये लीं लो लें लूं लेगा लेगी लेंगे लेंगी लोगे लोगी लूंगा लूंगी लीजिए लीजिये",
    "पी": "पिया पिए पिये पीं पियो पिएगा पिएगी पिएंगे पीजिए",
    "छू": "छुआ छुई छुए छुओ छुएगा छुएगी",
}


def forms_of(stem: str) -> set[str]:
    endings = _AFTER_CONSONANT if "क" <= stem[-1] <= "ह" else _AFTER_VOWEL
    return {stem, *(stem + ending for ending in f"{_AFTER_ANY} {endings}".split()), *_IRREGULAR.get(stem, "").split()}


LIGHT_VERBS = frozenset(form for stem in ("दे", "ले", "जा", "डाल", "पड", "बैठ", "उठ", "रख") for form in forms_of(stem))
"""What follows a bare stem to make one verb with it, as in कर दिया."""
