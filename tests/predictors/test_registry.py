import pickle
from dataclasses import dataclass

import pytest

from adpcm_nn import OptionError, Predictor
from adpcm_nn.plugins import parse_predictor
from support import PREDICTORS


@pytest.mark.parametrize(
    "name", [*PREDICTORS, "prnn:neurons=2,learning=gd,modules=5", "rls:bias=True,forgetting=0.9975"]
)
def test_a_predictor_survives_its_name_and_pickling(name):
    predictor = parse_predictor(name)
    assert str(predictor) == name
    assert pickle.loads(pickle.dumps(predictor)) == predictor


def test_case_and_spaces_do_not_matter():
    assert parse_predictor(" PRNN: Modules = 5, learning=GD, ") == parse_predictor(
        "prnn:modules=5,learning=gd"
    )


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lstm", "unknown predictor 'lstm': use one of gru, prnn"),
        ("rls:order=3", "no option 'order'; it has: taps"),
        ("rls:taps=1000000", "from 1 to 128"),
        ("rls:taps=2.5", "whole number"),
        ("rls:forgetting=nan", "from 0.8 to 1"),
        ("rls:bias=maybe", "true or false"),
        ("rls:taps=2,taps=3", "twice"),
        ("prnn:learning=adam", "one of gd, erls, dekf"),
        ("gru:model=/etc/passwd", "no option 'model'"),
    ],
)
def test_a_bad_name_says_what_is_accepted(name, words):
    with pytest.raises(OptionError, match=words):
        parse_predictor(name)


def test_a_plugin_cannot_take_a_built_in_name():
    with pytest.raises(OptionError, match="built-in"):

        @dataclass(frozen=True)
        class Impostor(Predictor):
            name = "rls"
