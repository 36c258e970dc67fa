from hypothesis import given
from hypothesis import strategies as st

from callgrade_training.data.splits import Split, select_split_groups


@given(st.sets(st.text(), min_size=3))
def test_select_split_groups_three_or_more_groups_partitions_them(groups):
    splits = [select_split_groups(groups, split) for split in Split]
    assert all(splits)
    assert sorted(name for split in splits for name in split) == sorted(groups)


def test_select_split_groups_two_groups_holds_out_none():
    assert [len(select_split_groups({"a", "b"}, split)) for split in Split] == [2, 0, 0]
