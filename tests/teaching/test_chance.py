from collections import Counter
from itertools import islice

from derive.teaching.exams.chance import permutation


def test_a_permutation_is_whole_and_even():
    assert sorted(permutation(500, "key")) == list(range(500))
    orders = Counter(tuple(permutation(3, str(key))) for key in range(3000))
    assert len(orders) == 6 and min(orders.values()) > 420
    assert len(set(islice(permutation(10**400, "key"), 50))) == 50
