import pytest

from tests.support.shop import Shop
from tests.support.world import Crash


@pytest.fixture
def rival(world):
    return Shop(world, "rival")


def crash():
    raise Crash


def test_the_loser_of_a_first_publish_is_not_told_to_rename(world, shop):
    answers = []
    world.tap.before("put", "app", lambda: answers.append(shop.publish(slug="Shop")))
    answers.append(shop.publish(slug="shop"))
    assert [each.outcome for each in answers] == [201, (409, "publish_in_progress")]


def test_a_slug_belongs_to_one_app_whatever_its_case(world, shop, rival):
    shop.publish(slug="shop")
    refused = rival.publish(slug="SHOP")
    assert refused.outcome == (409, "slug_taken")
    assert world.get(rival.path).status == 404


def test_a_republish_keeps_the_slug(shop):
    shop.ship(slug="shop")
    assert shop.ship()["slug"] == shop.view["slug"] == "shop"


@pytest.mark.parametrize(
    ("result", "kept", "freed"), [("succeeded", "new", "old"), ("failed", "old", "new")]
)
def test_a_rename_holds_both_slugs_until_it_ends(shop, rival, result, kept, freed):
    shop.ship(slug="old")
    rename = shop.claim(slug="new")
    assert shop.view["slug"] == "old"
    assert rival.publish(slug="old").status == rival.publish(slug="new").status == 409
    shop.finish(rename, result)
    assert shop.view["slug"] == kept
    assert rival.publish(slug=kept).outcome == (409, "slug_taken")
    assert rival.publish(slug=freed).status == 201
    assert shop.publish(slug=freed).outcome == (409, "slug_taken")


def test_a_superseded_rename_is_carried_forward(shop):
    shop.ship(slug="old")
    shop.claim(revision="a")
    shop.claim(slug="new")
    assert shop.claim(revision="b")["slug"] == "new"


def test_unpublish_frees_the_slug_at_once(shop, rival):
    shop.ship(slug="shop")
    shop.unpublish()
    assert rival.publish(slug="shop").status == 201


def test_the_slug_of_a_publish_that_crashed_is_freed(world, shop, rival):
    world.tap.before("put", "app", crash)
    with pytest.raises(Crash):
        shop.publish(slug="shop")
    assert rival.publish(slug="shop").outcome == (409, "slug_taken")
    world.advance("31s")
    assert rival.publish(slug="shop").status == 201


def test_the_slug_of_a_publish_that_was_refused_is_freed(world, shop, rival):
    world.tap.before("put", "app", lambda: shop.publish(sequence=9))
    assert shop.publish(slug="shop", sequence=1).outcome == (409, "outdated")
    assert rival.publish(slug="shop").status == 201


def test_a_stalled_publish_cannot_land_on_a_slug_that_was_given_away(world, shop, rival):
    def stall():
        world.advance("1m")
        assert rival.publish(slug="shop").status == 201

    world.tap.before("put", "app", stall)
    assert shop.publish(slug="shop").outcome == (409, "slug_taken")
