import numpy as np


def close(got, want, rtol=1e-8, atol=1e-11):
    np.testing.assert_allclose(np.array(got, dtype=float), np.array(want, dtype=float), rtol=rtol, atol=atol)


def same_tables(got, want, rtol=1e-8):
    assert list(got.columns) == list(want.columns)
    for name in want.columns:
        left, right = got[name].to_numpy(), want[name].to_numpy()
        if right.dtype.kind in "fi":
            close(left, right, rtol)
        elif name == "twins":
            assert list(map(list, left)) == list(map(list, right))
        else:
            assert [v if v == v else None for v in left.tolist()] == [v if v == v else None for v in right.tolist()]
