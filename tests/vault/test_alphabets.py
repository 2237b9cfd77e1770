from samewire.model.alphabets import MASKED, alphabet_of


def test_three_dots_mask_a_short_value_but_not_a_hash_that_has_them_by_chance():
    assert alphabet_of("sk-...Zq81") == MASKED
    assert alphabet_of("$2b$12$Qm38Zr71LcXe90TbVn42Hs...Wd56Jp04NaYo83GkEi17Ru/aB3dE") != MASKED
