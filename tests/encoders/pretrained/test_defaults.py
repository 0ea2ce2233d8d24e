import pytest

from fewlabel.encoders.pretrained import default_text_model

ENGLISH = ["Where is my card?", "top up failed", "PIN blocked", "Can I get a refund?", "atm fee"]
NAMES = [
    "Jürgen Köhler is a German footballer.",
    "Château de Vaux is a castle in Saône-et-Loire.",
    "Rhagoletis cerasi is a species of fly.",
    "Nowa Wieś is a village in Gmina Kozienice, in east-central Poland.",
    "Kazuo Nakamura (born 1961) is a Japanese painter.",
]
GERMAN = ["Zwei Männer stehen am Herd.", "Wo ist meine Karte?", "Ein Hund rennt durch den Park."]
SPANISH = ["¿Dónde está mi tarjeta?", "No puedo pagar con el móvil", "Quiero cancelar el pedido"]
FRENCH = ["Où est ma carte ?", "Je veux annuler ma commande", "La livraison est trop lente"]


@pytest.mark.parametrize(
    "texts",
    [ENGLISH, NAMES, [], ["", " "], ["12", "4.5", "\ud83d"], GERMAN + ENGLISH * 20],
)
def test_english_and_no_language_get_the_english_model(texts):
    assert "multilingual" not in default_text_model(texts)


@pytest.mark.parametrize(
    "texts",
    [
        GERMAN,
        SPANISH,
        FRENCH,
        [text.upper() for text in GERMAN],
        ["我的卡在哪里", "很好"],
        ["Где моя карта?"],
        [""] * 500 + FRENCH,
        ENGLISH * 100 + SPANISH * 150,
    ],
)
def test_other_languages_get_the_multilingual_model(texts):
    assert "multilingual" in default_text_model(texts)
