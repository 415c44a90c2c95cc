"""What is in deploy/, read by the real tools and held against the real command and settings."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import tomllib
from pathlib import Path
from unittest import mock
from urllib.parse import unquote, urlsplit

import pytest
import typer
import yaml
from temporalio.envconfig import ClientConfigProfile

from rushes.gateway.console.settings import ConsoleSettings
from rushes.model.config import Config, load_config
from rushes.model.names import DEFAULT_PORT
from rushes.model.policy import Policy, load_policy
from rushes.model.profile import Profile
from rushes.settings import Settings, load_settings
from tests.support.manual import ROOT, example
from tests.support.rushes_command import RUSHES
from tests.support.tools import SEAWEEDFS, need, tool
from workers import devserver, toolchain
from workers.main import app
from workers.queues import check_queues

COMPOSE = toolchain.Tool("docker-compose", "docker-compose 5.*", suits=lambda _: False)
HELM = toolchain.Tool("helm", "kubernetes-helm 4.*", suits=lambda _: False)
KUBECTL = toolchain.Tool("kubectl", "kubernetes-client 1.34.*", suits=lambda _: False)
DEPLOY, PROJECT = ROOT / "deploy", tomllib.loads((ROOT / "pyproject.toml").read_text())
CHART, IMAGE = DEPLOY / "helm/rushes", f"rushes:{PROJECT['project']['version']}"
SETTINGS = {f"RUSHES_{name.upper()}" for kind in (Settings, ConsoleSettings) for name in kind.model_fields}


def run(*words, status=0, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr if status else done.stdout


def understood(arguments, environment):
    """The command's options and its settings, as it would read them."""
    options = typer.main.get_command(app).commands[arguments[0]].make_context("rushes", list(arguments[1:])).params
    check_queues(options.get("queue") or ())
    assert {name for name in environment if name.startswith("RUSHES_")} <= SETTINGS
    temporal = {name: value for name, value in environment.items() if name.startswith("TEMPORAL_")}
    for name, value in temporal.items():
        alone, without = (ClientConfigProfile.load(disable_file=True, override_env_vars=e) for e in ({name: value}, {}))
        assert alone != without, f"Temporal's SDK ignores {name}"
    with mock.patch.dict(os.environ, environment):
        return options, load_settings()


def test_the_image_has_the_whole_package_and_is_not_root():
    text, kept = (DEPLOY / "Dockerfile").read_text(), (DEPLOY / "Dockerfile.dockerignore").read_text().split()
    needed = [*PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"], PROJECT["project"]["readme"]]
    assert {f"!{name}" for name in (*needed, "requirements.lock", "deploy/install.sh")} <= set(kept)
    assert re.findall(r"^USER (.*)", text, re.MULTILINE) == ["10001:10001"]
    assert set(re.findall(r"RUSHES_\w+", text)) <= SETTINGS
    assert re.search(r"ARG EXTRAS=(\w+)", text)[1] in PROJECT["project"]["optional-dependencies"]
    assert example("deployment.md", "docker build").strip() in text.partition("\n")[0]
    assert f"--file deploy/Dockerfile --tag {IMAGE} ." in text


def test_compose_has_no_default_password_no_open_admin_port_and_the_real_commands(tmp_path):
    enter, set_up, start, execute = example("deployment.md", "./setup.sh").splitlines()

    def configured(folder, **environment):
        run("sh", "-ec", f"{enter}; {set_up}", cwd=folder.parents[1])
        words = tool(COMPOSE), "--profile", "gpu", "config", "--format", "json"
        return json.loads(run(*words, cwd=folder, env=os.environ | environment))["services"]

    mine = shutil.ignore_patterns(".env", "config")
    one, two = (shutil.copytree(DEPLOY / "compose", tmp_path / name / "deploy/compose", ignore=mine) for name in "ab")
    assert "run ./setup.sh" in run(tool(COMPOSE), "config", cwd=one, status=1)
    services, others = configured(one, BIND="192.0.2.1"), configured(two)
    assert configured(two) == others, "a second set-up must keep the passwords"
    for line in (start, execute):  # it reads the options before it answers --help, and needs no engine for that
        verb, *words = line.removeprefix("docker compose ").split()
        run(tool(COMPOSE), verb, "--help", *words, cwd=two)
    assert execute.split()[3] in services
    assert (one / ".env").stat().st_mode & 0o077 == 0
    for name, service in services.items():
        for variable, value in service.get("environment", {}).items():
            if re.search("PASSWORD|PWD|KEY|CATALOG", variable):
                assert value != others[name]["environment"][variable]
        assert all(Path(each["source"]).exists() for each in service.get("volumes", ()) if each["type"] == "bind")
    assert {port["host_ip"] for service in others.values() for port in service.get("ports", ())} == {"127.0.0.1"}
    opened = {(n, p["target"]) for n, s in services.items() for p in s.get("ports", ()) if p["host_ip"] != "127.0.0.1"}
    assert opened == {("gateway", DEFAULT_PORT), ("gateway", DEFAULT_PORT + 1), ("edge", 8080)}
    assert services["temporal-ui"]["environment"]["TEMPORAL_DISABLE_WRITE_ACTIONS"] == "true"

    roles = {name: service for name, service in services.items() if service["image"] == IMAGE and name != "prepare"}
    assert set(roles) == {"gateway", "control", "io", "cpu", "gpu"}
    for name, service in roles.items():
        _, settings = understood(service["command"], service["environment"])
        assert int(service["stop_grace_period"].removesuffix("s")) >= settings.grace_seconds + 5
        assert f":{settings.monitor.port}/readyz" in service["healthcheck"]["test"][-1]
        assert bool(settings.catalog) == ("database" in service["networks"]) == (name not in ("cpu", "gpu"))
        load_policy(one / "config" / settings.policy.name)
        store = load_config(one / "config" / settings.config.name).stores["default"]
    assert urlsplit(store.public_url).hostname in services["edge"]["networks"]["origin"]["aliases"]
    assert f"purge=:{urlsplit(store.cdn[0].endpoint).port}" in services["edge"]["command"]

    dynamic = {name: each[0]["value"] for name, each in yaml.safe_load((one / "temporal.yaml").read_text()).items()}
    assert {name: json.loads(value) for name, value in devserver._DYNAMIC_CONFIG.items()}.items() <= dynamic.items()
    flags = re.findall(r"^\s+(-\S+)", run(tool(SEAWEEDFS), "server", "-h", status=2), re.MULTILINE)
    assert {word.partition("=")[0] for word in services["s3"]["command"][1:]} <= set(flags)


@pytest.fixture
def values(tmp_path):
    """Those in the docs."""
    (tmp_path / "values.yaml").write_text(example("deployment.md", "# values.yaml"))
    return "--values", tmp_path / "values.yaml"


def rendered(*words):
    return by_kind(run(tool(HELM), "template", "rushes", CHART, "-n", "media", *words))


def by_kind(manifests):
    found = {}
    for each in filter(None, yaml.safe_load_all(manifests)):
        found.setdefault(each["kind"], {})[each["metadata"]["name"].removeprefix("rushes-")] = each
    return found


def test_the_chart_passes_lint_and_has_the_real_commands_settings_and_rules(values):
    more = [
        "--set",
        "temporal.tls=true,temporal.serverName=t,temporal.apiKeySecret=key,env.RUSHES_BACKLOG_LIMIT=2000000",
    ]
    run(tool(HELM), "lint", "--strict", CHART, *values, *more)
    made = rendered(*values, *more)
    files = made["ConfigMap"]["rushes"]["data"]
    config = Config.model_validate(yaml.safe_load(files["rushes.yaml"]))
    Policy.model_validate(yaml.safe_load(files["policy.yaml"]))
    assert [Profile.model_validate(yaml.safe_load(text)) for text in made["ConfigMap"]["profiles"]["data"].values()]
    assert set(made["Deployment"]) == {"gateway", "autoscaler", "control", "io", "cpu", "gpu", "blur"}

    for name, deployment in made["Deployment"].items():
        pod = deployment["spec"]["template"]["spec"]
        [container] = pod["containers"]
        environment = {each["name"]: each.get("value", "secret") for each in container["env"]}
        options, settings = understood(container["args"], environment)
        assert container["image"].endswith(IMAGE) or name == "blur"
        assert (pod["terminationGracePeriodSeconds"], settings.backlog_limit) == (settings.grace_seconds + 5, 2000000)
        assert bool(settings.catalog) == (name in ("gateway", "autoscaler", "control", "io"))
        assert any("spot" in each["key"] for each in pod["tolerations"] or ()) == (name in ("cpu", "gpu"))
        ports = {each["name"]: each["containerPort"] for each in container["ports"]}
        assert (ports["monitor"], ports.get("http")) == (settings.monitor.port, options.get("port"))
        assert {container[f"{kind}Probe"]["httpGet"]["port"] for kind in ("liveness", "readiness")} <= set(ports)
        mounts = {Path(each["mountPath"]) for each in container["volumeMounts"]}
        certificates = [Path(value) for variable, value in environment.items() if variable.endswith("_PATH")]
        assert {
            settings.home,
            settings.profiles,
            settings.flows,
            *(each.parent for each in (settings.config, *certificates)),
        } <= mounts
        assert {settings.config.name, settings.policy.name} == set(files)
        if queues := options.get("queue"):
            scaled, rule = made["ScaledObject"][name]["spec"], config.scaling_rules[queues[0]]
            asked = urlsplit(scaled["triggers"][0]["metadata"]["url"])
            service = made["Service"]["autoscaler"]
            assert asked.netloc == f"{service['metadata']['name']}.media.svc:{service['spec']['ports'][0]['port']}"
            assert unquote(asked.path) == f"/scale/{queues[0]}"
            assert (scaled["scaleTargetRef"]["name"], scaled["maxReplicaCount"]) == (f"rushes-{name}", rule.max)
            assert "replicas" not in deployment["spec"]
            assert rule.slots == (config.functions[name].slots if name == "blur" else settings.slots)

    assert made["PrometheusRule"]["rushes"]["spec"] == yaml.safe_load((DEPLOY / "monitoring/alerts.yaml").read_text())
    assert json.loads(made["ConfigMap"]["dashboard"]["data"]["rushes.json"])["panels"]


def test_the_pages_commands_make_the_secrets_that_the_chart_reads(values, tmp_path):
    (tmp_path / "deploy").symlink_to(DEPLOY)
    (tmp_path / "s3.env").write_text("AWS_ACCESS_KEY_ID=dummy\n")
    *creating, install, execute = map(shlex.split, example("deployment.md", "helm install").splitlines())
    with socket.socket() as nobody:
        nobody.bind(("127.0.0.1", 0))
        offline = f"--kubeconfig={os.devnull} --server=http://127.0.0.1:{nobody.getsockname()[1]} --dry-run=client"
        made = [run(tool(KUBECTL), *words[1:], *offline.split(), "--output=json", cwd=tmp_path) for words in creating]
    secrets = {each["metadata"]["name"]: each["data"] for each in map(json.loads, made)}
    gateway = by_kind(run(tool(HELM), "template", *install[2:], cwd=tmp_path))["Deployment"]["gateway"]
    assert execute[2] == f"deployment/{gateway['metadata']['name']}"
    [container] = gateway["spec"]["template"]["spec"]["containers"]
    [catalog] = [each["valueFrom"]["secretKeyRef"] for each in container["env"] if "valueFrom" in each]
    assert catalog["key"] in secrets.pop(catalog["name"])
    assert [each["secretRef"]["name"] for each in container["envFrom"]] == list(secrets)


def test_the_chart_works_without_keda_and_names_what_it_lacks(values):
    made = rendered(*values, "--set", "keda.enabled=false")
    assert "ScaledObject" not in made
    assert all(each["spec"]["replicas"] for each in made["Deployment"].values())
    for change, cause in (
        ("catalogSecret=", "catalogSecret is required"),
        ("config.stores.default.public=/srv", "pods share no folder"),
        ("pools.more.queue=cpu", "Two pools"),
    ):
        assert cause in run(tool(HELM), "template", CHART, *values, "--set", change, status=1)


def test_systemd_takes_the_units_and_they_have_the_real_commands(tmp_path):
    need(shutil.which("systemd-analyze"), "systemd")
    user, install, *copying, enable = example("deployment.md", "systemctl").splitlines()
    (units := tmp_path / "etc/systemd/system").mkdir(parents=True)
    script = "\n".join([*copying, enable]).replace(" /etc/", f" {tmp_path}/etc/").replace("--now", f"--root={tmp_path}")
    run("sh", "-ec", script, cwd=ROOT)
    assert len(list(units.glob("multi-user.target.wants/*"))) == 2
    shared = (units / "rushes-.service.d/common.conf").read_text()
    listed = dict(re.findall(r"^(\w+)=(.*)", (tmp_path / "etc/rushes/rushes.env").read_text(), re.MULTILINE))
    for unit in units.glob("*.service"):
        text = unit.read_text()
        own = dict(re.findall(r"(RUSHES_\w+)=(\S+)", text + shared))
        _, settings = understood(
            shlex.split(re.search("ExecStart=(.*)", text)[1].replace("%i", "cpu"))[1:], listed | own
        )
        assert int(re.search(r"TimeoutStopSec=(\d+)", shared)[1]) > settings.grace_seconds + 5
        assert user.endswith(f"--home-dir {settings.home} {re.search('User=(.*)', text)[1]}")
        unit.write_text(text.replace(f"{install.split()[1]}/bin/rushes", str(RUSHES)))
    names = [str(unit).replace("@", "@cpu") for unit in units.glob("*.service")]
    words = ["systemd-analyze", "verify", "--recursive-errors=no", *names]
    done = subprocess.run(words, capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "rushes" in line]) == (0, [])
