from importlib import import_module

import pytest

from edge.core.moved import MOVED


@pytest.mark.parametrize("old", MOVED)
def test_a_released_module_name_leads_to_the_same_module(old):
    assert import_module(old) is import_module(MOVED[old])


def test_another_name_is_still_not_found():
    with pytest.raises(ModuleNotFoundError):
        import_module("edge.nothing")
