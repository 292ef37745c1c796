"""The schema, the profiles and the launcher."""

import errno
import inspect
import json
import re
import subprocess
import sys

import pytest
from runs import EQCELL, ROOT, pipeline, trace

from eqcell import tl
from eqcell.analysis.options import LATER, OPTIONS
from eqcell.cli import commands, main
from eqcell.errors import InputError
from eqcell.launch import engine
from eqcell.launch.schema import schema

GROUPS = json.loads((ROOT / "nextflow_schema.json").read_text())["$defs"].values()
SCHEMA = {name: spec for group in GROUPS for name, spec in group["properties"].items()}
NO_PLUGINS = {"NXF_PLUGINS_DEFAULT": "false", "NXF_OFFLINE": "true"}


def spelt(name, joint):
    return "".join(joint + letter.lower() if letter.isupper() else letter for letter in name)


def test_the_schema_follows_from_the_options():
    assert (ROOT / "nextflow_schema.json").read_text() == schema() + "\n", (
        "Write it with python -m eqcell.launch.schema"
    )


def test_each_stage_takes_the_flags_that_the_schema_sends_it():
    stages = commands().commands["stage"].commands
    for name, spec in SCHEMA.items():
        for stage in spec.get("stages", []):
            taken = {
                flag
                for option in stages[{"quality": "load", "report": "assemble"}.get(stage, stage)].params
                for flag in option.opts
            }
            assert f"--{spelt(name, '-')}" in taken


def test_the_command_the_pipeline_and_the_tools_have_one_name_for_each_option():
    taken = {option.name for option in commands().commands["analyze"].params} - {"threads"}
    assert taken <= {spelt(name, "_") for name in SCHEMA}
    for step in LATER:
        keywords = inspect.signature(getattr(tl, step)).parameters
        for option in OPTIONS[step].declared():
            assert option.name in taken
            assert keywords[option.name].default == option.default


@pytest.mark.parametrize("step", LATER)
def test_the_pipeline_hands_each_step_the_results_that_it_uses(step):
    call = re.search(rf"def {step} = (.*)taskOf", (ROOT / "main.nf").read_text())[1]
    assert set(re.findall("[a-z]+", call)).intersection(LATER) == set(OPTIONS[step].uses).intersection(LATER)


def test_help_lists_every_parameter_and_writes_no_results(tmp_path):
    said = pipeline(tmp_path, "--help")
    assert all(f"  --{spelt(name, '-')} " in said for name in SCHEMA)
    assert not (tmp_path / "results").exists()


def test_the_commands_help_imports_nothing_heavy():
    code = "import sys; from eqcell.cli import commands; commands(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "click" in loaded
    assert not {"numpy", "pandas", "numba", "anndata"} & set(loaded)


def test_a_stub_run_passes_through_every_step_and_replaces_no_result(tmp_path):
    (tmp_path / "results").mkdir()
    (tmp_path / "results/study.h5ad").write_text("mine")
    pipeline(tmp_path, "-profile", "test", "--condition", "arm", "-stub", env={"NXF_SYNTAX_PARSER": "v2"})
    tasks = " ".join(trace(tmp_path / "results")["name"])
    assert all(f":{step.upper()}" in tasks for step in LATER)
    assert (tmp_path / "results/stub/report.html").exists()
    assert (tmp_path / "results/study.h5ad").read_text() == "mine"


@pytest.mark.parametrize(("fault", "code"), [(errno.ESTALE, 75), (errno.EIO, 75), (errno.EACCES, 2), (None, 70)])
def test_only_a_fault_that_may_pass_has_a_code_that_is_retried(fault, code, monkeypatch):
    def failing(**names):
        try:
            raise OSError(fault, "as the system says") if fault else KeyError()
        except OSError:
            raise InputError("counts.mtx is damaged.") from None

    monkeypatch.setattr("eqcell.cli.commands", lambda: failing)
    for changed in ("gc.set_threshold", "gc.freeze", "signal.signal", "logging.Logger.addHandler"):
        monkeypatch.setattr(changed, lambda *given: None)
    with pytest.raises(SystemExit, match=f"^{code}$"):
        main()


def test_awsbatch_resolves_with_the_other_profiles(tmp_path):
    words = [EQCELL, "nextflow", "config", "-flat", "-profile", "awsbatch,gpu,docker,test", ROOT]
    settings = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
    wanted = {"process.executor = 'awsbatch'", "aws.batch.maxSpotAttempts = 5", "params.device = 'cuda'"}
    assert wanted | {"params.array = 100", "docker.enabled = true"} <= set(settings)


def test_awsbatch_refuses_to_start_without_its_queue_bucket_and_image(tmp_path):
    said = pipeline(tmp_path, "-profile", "test,awsbatch", fails=True, env=NO_PLUGINS)
    assert all(f"needs {flag}" in said for flag in ("--queue", "--bucket", "--container"))


def test_a_jar_with_the_wrong_checksum_is_not_kept(tmp_path, monkeypatch):
    def download(self):
        (tmp_path / "a.jar").write_text("not the jar")
        return tmp_path / "a.jar"

    monkeypatch.setattr("jgo.maven.Artifact.resolve", download)
    with pytest.raises(InputError, match="wrong checksum"):
        engine._download({"group:name:1": "0" * 64}, tmp_path / "cache/engine")
    assert not list((tmp_path / "cache").iterdir())


def test_a_nextflow_on_path_comes_first_and_missing_java_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    with pytest.raises(InputError, match="needs Java 17"):
        engine.nextflow_command()
    (tmp_path / "nextflow").touch(0o755)
    assert engine.nextflow_command() == [str(tmp_path / "nextflow")]
