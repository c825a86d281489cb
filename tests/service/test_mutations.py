from benchmarks.faults.mutations import run


def test_damaged_files_get_neither_a_5xx_nor_a_hang(api):
    outcomes, faults = run(api, count=100)
    assert faults == []
    assert outcomes["recognize", 200] and outcomes["recognize", 422]
