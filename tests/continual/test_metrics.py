import pytest

from minicl import Result

R = [
    [0.90, 0.70, 0.20, 0.10],
    [0.98, 0.60, 0.50, 0.30],
    [0.70, 0.50, 0.80, 0.40],
    [0.60, 0.55, 0.85, 0.90],
]


@pytest.mark.parametrize(
    ("matrix", "expected"),
    [
        (R, {"AA": 0.725, "AF": 0.075, "LA": 0.8}),
        (R[:2], {"AA": 0.79, "AF": -0.04, "LA": 0.75}),  # a run that is two tasks in
        ([[0.9, 0.1], [0.5, 0.8]], {"AA": 0.65, "AF": 0.2, "LA": 0.85}),
        ([[0.7]], {"AA": 0.7, "AF": 0, "LA": 0.7}),
    ],
)
def test_by_hand(matrix, expected):
    assert Result([], "numpy", [], matrix).metrics == pytest.approx(expected)


def test_a_result_prints_percent_and_plots(tmp_path):
    result = Result(list("abcd"), "numpy", [0.1] * 4, R)
    assert str(result).splitlines()[3].split() == ["after", "b", "98.0", "60.0", "50.0", "30.0"]
    assert "AF 7.5%" in str(result)
    figure = result.plot(tmp_path / "matrix.png")
    assert figure.axes[0].images[0].get_array()[3, 0] == 60
    assert (tmp_path / "matrix.png").read_bytes().startswith(b"\x89PNG")


def test_each_definition_of_forgetting_and_transfer_by_hand():
    expected = {"AA": 0.725, "AF": 0.075, "LA": 0.8, "BWT": -0.1, "FWT": 1.3 / 3}
    expected |= {"peak_forgetting": 0.1075, "avalanche_forgetting": 0.1}
    expected |= {"chaudhry_forgetting": 0.38 / 3}
    assert Result([], "numpy", [0.1] * 4, R).all_metrics == pytest.approx(expected)


def test_transfer_in_a_run_that_is_two_tasks_in():
    found = Result([], "numpy", [0.1, 0.2, 0.3, 0.4], R[:2]).all_metrics
    assert (found["BWT"], found["FWT"]) == pytest.approx((0.08, 0.5))
