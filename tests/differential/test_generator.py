from differential.catalog import KINDS, idioms
from differential.project import Project
from differential.recipe import Recipe

RECIPES = [Recipe.from_seed(seed) for seed in range(4000)]
RECIPES += [Recipe.from_seed(seed, kind) for kind in KINDS if KINDS[kind] for seed in range(500)]


def test_a_seed_decides_the_program():
    def files(seed):
        return Project([Recipe.from_seed(seed)]).files()

    assert files(7) == files(7) != files(8)


def test_every_idiom_is_drawn():
    drawn = {each.label for recipe in RECIPES for each in recipe.idioms}
    assert drawn == {each.label for axis in idioms().values() for each in axis.values()}


def test_only_idioms_that_go_together_are_drawn():
    assert [str(recipe) for recipe in RECIPES if not recipe.is_valid] == []
    assert not Recipe.parse("owner.collector step.resize").is_valid


def test_a_recipe_reads_back_from_its_line():
    assert [Recipe.parse(str(recipe)) for recipe in RECIPES] == RECIPES


def test_a_program_holds_only_what_it_uses():
    def text(line):
        return Project([Recipe.parse(line)]).files()["single.c"]

    assert "xrealloc" in text("allocator.exiting_wrapper step.resize")
    assert "xrealloc" not in text("allocator.exiting_wrapper")
