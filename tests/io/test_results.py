import pandas as pd
import pytest

from eqcell.analysis.simulated import simulate_genes
from eqcell.errors import NotApplicable
from eqcell.io.results import Results, file_names
from eqcell.simulate.design import Design

TABLE = pd.DataFrame({"cell": ["=1+1", "'=x", "007", "NA"], "@note": ["-a", "b", "c", "d"], "value": [-1.5, 0, 1, 2]})


def write(results, *names, then=None):
    with results.stage("stage", seed=1):
        for name in names:
            results.write_table(name, TABLE)
        if then:
            raise then


def listing(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_text_stays_text_in_a_spreadsheet_and_reads_back_as_it_was(tmp_path):
    write(Results(tmp_path), "t.csv")
    assert (tmp_path / "t.csv").read_text().startswith("cell,'@note,value\n'=1+1,'-a,-1.5\n''=x,b,0\n")
    pd.testing.assert_frame_equal(Results(tmp_path).table("t.csv"), TABLE)


def test_a_stage_that_is_skipped_removes_its_own_outdated_files_only(tmp_path):
    (tmp_path / "mine.csv").touch()
    write(Results(tmp_path), "t.csv")
    with pytest.raises(NotApplicable):
        write(Results(tmp_path), then=NotApplicable("too few"))
    assert (tmp_path / "t.csv").exists()
    with Results(tmp_path).stage("stage") as record:
        record.skipped = "too few"
    assert set(listing(tmp_path)) == {"mine.csv", "info/stage.json"}
    assert Results(tmp_path).records()["stage"].skipped == "too few"


def test_a_failed_analysis_leaves_the_earlier_one_whole(tmp_path):
    write(Results(tmp_path), "t.csv")
    before = listing(tmp_path)
    with pytest.raises(OSError, match="disk"), Results(tmp_path).all_at_once() as results:
        write(results, "t.csv", "u.csv", then=OSError("disk full"))
    assert listing(tmp_path) == before
    with Results(tmp_path).all_at_once() as results:
        write(results, "u.csv")
    assert set(listing(tmp_path)) == {"u.csv", "info/stage.json"}


def test_file_names_are_safe_and_distinct():
    assert file_names(["../a b", "c"]) == ["_a_b", "c"]
    assert file_names(["a/b", "A b"]) == ["1_a_b", "2_A_b"]


@pytest.mark.parametrize("name", ["markers", "analyze"])
def test_a_result_never_replaces_the_users_own_matrix(tmp_path, command, name):
    simulate_genes(Design(cells=60, genes=80)).write_h5ad(tmp_path / "genes.h5ad")
    before = (tmp_path / "genes.h5ad").read_bytes()
    assert "genes.h5ad is an input" in command(name, "genes.h5ad", "-o", ".", cwd=tmp_path, fails=True)
    assert (tmp_path / "genes.h5ad").read_bytes() == before
