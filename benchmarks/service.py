"""CDS Hooks calls from many clients at once, on loopback: errors, latency and the server's memory.

python -m benchmarks.service [--crowded]

Each client sends its next call as soon as it has an answer, so the server is never idle. The charts are simulated.
"""

import argparse
import http.client
import json
import os
import random
import re
import select
import socket
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, nullcontext
from datetime import date, timedelta
from itertools import cycle, islice, product
from pathlib import Path

import numpy as np
import psutil

from benchmarks.measuring import run

CHARTS = 50
MOST_SECONDS = 600
ROUNDS = 5
IDLE, LARGE_VISITS, SECONDS_BETWEEN_LARGE = 250, 2000, 3
HOOK = "/cds-services/nephrisk"
PATIENT = json.dumps({"age": 80, "sex": "male", "egfr": 30, "acr_mg_g": 100, "diabetes": "no", "cvd": "yes"}).encode()


def chart(seed, visits, days_apart=45):
    """A hook call for someone with stage G3b or G4, with creatinine and eGFR at each visit, and ACR at every fourth."""
    draw = random.Random(seed)
    subject = {"reference": f"Patient/{seed}"}

    def day(days):
        return f"{date.today() - timedelta(days=days)}T09:30:00-05:00"

    def coded(system, code, display):
        return {"coding": [{"system": system, "code": code, "display": display}], "text": display}

    def resource(kind, **elements):
        meta = {"versionId": "1", "lastUpdated": day(0)}
        return {"resourceType": kind, "id": str(uuid.UUID(int=draw.getrandbits(128))), "meta": meta, **elements}

    def search(resources):
        entries = [
            {"fullUrl": f"urn:uuid:{each['id']}", "resource": each | {"subject": subject}, "search": {"mode": "match"}}
            for each in resources
        ]
        return {"resourceType": "Bundle", "type": "searchset", "total": len(entries), "entry": entries}

    encounters, observations, creatinine = [], [], draw.uniform(2.0, 2.6)
    for visit in range(visits):
        when, setting = day(7 + days_apart * visit), "IMP" if visit % 10 == 5 else "AMB"
        kind, period = coded("http://snomed.info/sct", "185349003", "Check up"), {"start": when, "end": when}
        encounters.append(
            resource("Encounter", status="finished", type=[kind], period=period, **{"class": {"code": setting}})
        )
        tests = [("2160-0", creatinine * draw.uniform(0.95, 1.05), "mg/dL"), ("62238-1", 28, "mL/min/{1.73_m2}")]
        tests += [("9318-7", draw.uniform(10, 900), "mg/g")] * (visit % 4 == 0)
        observations += [
            resource(
                "Observation",
                status="final",
                category=[coded("http://terminology.hl7.org/CodeSystem/observation-category", "laboratory", "Lab")],
                code=coded("http://loinc.org", code, "A kidney test"),
                encounter={"reference": f"Encounter/{encounters[-1]['id']}"},
                effectiveDateTime=when,
                valueQuantity={"value": value, "unit": unit, "system": "http://unitsofmeasure.org", "code": unit},
            )
            for code, value, unit in tests
        ]
    codes = draw.sample(
        ["E11.9", "I10", "I50.9", "M10.9", "E78.5", "J44.9", "D63.1", "K21.9", "E66.9", "I48.0"] * 2, 15
    )
    icd10 = "http://hl7.org/fhir/sid/icd-10-cm"
    conditions = [
        resource("Condition", code=coded(icd10, code, "A diagnosis"), recordedDate=day(900)) for code in codes
    ]
    colonoscopy = coded("http://snomed.info/sct", "73761001", "Colonoscopy")
    procedures = [
        resource("Procedure", status="completed", code=colonoscopy, performedDateTime=day(99)) for _ in range(10)
    ]
    born = day(draw.randint(60, 85) * 365)[:10]
    prefetch = {
        "patient": resource("Patient", id=str(seed), gender=draw.choice(["female", "male"]), birthDate=born),
        "observations": search(observations),
        "conditions": search(conditions),
        "procedures": search(procedures),
        "encounters": search(encounters),
    }
    context = {"userId": "Practitioner/1", "patientId": str(seed)}
    call = {"hook": "patient-view", "hookInstance": str(uuid.uuid4()), "context": context, "prefetch": prefetch}
    return json.dumps(call).encode()


def cpu_seconds(server):
    return sum(server.cpu_times()[:2])


def client(server, port, bodies, deadline):
    """Each call's seconds, whether its card gave a risk, and the CPU seconds that the server spent meanwhile.

    As the server is never idle, the last is the wait with a core to itself, and hardly depends on the machine's load.
    """
    connection, results = http.client.HTTPConnection("127.0.0.1", port, timeout=30), []
    for body in bodies:
        start, cpu = time.perf_counter(), cpu_seconds(server)
        if start > deadline:
            sys.exit(f"Stopped after {MOST_SECONDS} seconds.")
        status, text = post(connection, HOOK, body)
        is_good = status == 200 and b"Risk within" in text
        results.append((time.perf_counter() - start, is_good, cpu_seconds(server) - cpu))
    connection.close()
    return results


def measure(server, port, bodies, calls, clients):
    deadline, results = time.perf_counter() + MOST_SECONDS, []
    print(f"{'calls':>7} {'errors':>7} {'median ms':>10} {'p99 ms':>7} {'max ms':>7} {'RSS MB':>8} {'p99 CPU ms':>11}")

    def row(rows):
        seconds, good, cpu = np.transpose(rows)
        median, p99, most = 1000 * np.percentile(seconds, [50, 99, 100])
        errors, memory = np.count_nonzero(good == 0), server.memory_info().rss / 1e6
        return f"{errors:7} {median:10.0f} {p99:7.0f} {most:7.0f} {memory:8.1f} {1000 * np.percentile(cpu, 99):11.0f}"

    start, cpu = time.perf_counter(), cpu_seconds(server)
    shares = [[bodies[(at + each) % CHARTS] for each in range(calls // 5 // clients)] for at in range(clients)]
    with ThreadPoolExecutor(clients) as pool:
        for _ in range(5):
            latest = [
                each for rows in pool.map(lambda share: client(server, port, share, deadline), shares) for each in rows
            ]
            results += latest
            print(f"{len(results):7} {row(latest)}")
    print(f"{'all':>7} {row(results)}")
    seconds, cpu = time.perf_counter() - start, cpu_seconds(server) - cpu
    print(f"{len(results) / seconds:.0f} calls a second; {1000 * cpu / len(results):.1f} ms of server CPU a call")


@contextmanager
def serving(model, source=None):
    """The server's process and port. `source` is the src folder of another version."""
    command = [sys.executable, "-m", "nephrisk", "serve", "--model", str(model), "--port", "0"]
    environment = os.environ | ({"PYTHONPATH": str(source)} if source else {})
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            said = ""
            while not (address := re.search(r"127\.0\.0\.1:(\d+)", said)):
                said += process.stderr.readline() or sys.exit(said)
            yield psutil.Process(process.pid), int(address[1])
        finally:
            process.terminate()


def post(connection, path, body):
    connection.request("POST", path, body, {"Content-Type": "application/json"})
    answer = connection.getresponse()
    return answer.status, answer.read()


@contextmanager
def crowd(port):
    """Idle connections, each opened again once the server has closed it, and a large Bundle every few seconds."""
    prefetch = json.loads(chart(0, LARGE_VISITS, days_apart=2))["prefetch"]
    large = json.dumps({"resourceType": "Bundle", "entry": [{"resource": each} for each in prefetch.values()]}).encode()
    idle = [socket.create_connection(("127.0.0.1", port)) for _ in range(IDLE)]
    done, statuses = threading.Event(), []

    def disturb():
        while not done.wait(SECONDS_BETWEEN_LARGE):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                statuses.append(post(connection, "/fhir/risk-assessment", large)[0])
            for closed in select.select(idle, [], [], 0)[0]:
                idle[idle.index(closed)] = socket.create_connection(("127.0.0.1", port))
                closed.close()

    with ThreadPoolExecutor(1) as pool:
        disturbing = pool.submit(disturb)
        try:
            yield
        finally:
            done.set()
        disturbing.result()
    print(f"Beside {IDLE} idle connections and {len(statuses)} Bundles of {len(large) / 1e6:.1f} MB")
    print(f"Those Bundles were answered with HTTP {sorted(set(statuses))}")


def cpu_of_calls(model, sources, path, bodies, calls):
    """Each version's CPU seconds in the server. They take turns, so that all meet the same machine."""
    with ExitStack() as stack:
        servers = [stack.enter_context(serving(model, source)) for source in sources]
        spent = np.zeros((ROUNDS + 1, len(servers)))
        for turn, (at, (server, port)) in product(range(ROUNDS + 1), enumerate(servers)):
            with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
                before = cpu_seconds(server)
                for body in islice(cycle(bodies), calls // ROUNDS):
                    status, text = post(connection, path, body)
                    if status != 200 or b"not scored" in text or b"No risk" in text:
                        sys.exit(f"A call got no risk: {text[:300]}")
                spent[turn, at] = cpu_seconds(server) - before
    return spent[1:].sum(axis=0)  # the first round warms up


def trained(path, source=None, horizons=(1, 2, 3, 4, 5)):
    """An older version trains the Model that it is to be compared on, since it can't open a newer one's file."""
    script = (
        "import nephrisk; nephrisk.train(nephrisk.simulate_cohort(6000, seed=1), predictors=6, library='quick', "
        f"splits=20, horizons={list(horizons)}).model.save({str(path)!r})"
    )
    run(sys.executable, "-c", script, env={"PYTHONPATH": str(source)} if source else {})
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, one is trained on a simulated cohort")
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--visits", type=int, default=30)
    parser.add_argument("--crowded", action="store_true", help="add idle connections and large Bundles")
    options = parser.parse_args()
    bodies = [chart(seed, options.visits) for seed in range(CHARTS)]
    with tempfile.TemporaryDirectory() as scratch:
        model = options.model or trained(Path(scratch, "model.nephrisk"))
        resources = bodies[0].count(b'"fullUrl"') + 1
        print(f"{options.clients} clients; {resources} resources and {len(bodies[0]) / 1000:.0f} kB a call")
        print(f"Load average before: {os.getloadavg()[0]:.1f}")
        with serving(model) as (server, port), crowd(port) if options.crowded else nullcontext():
            measure(server, port, bodies, options.calls, options.clients)


if __name__ == "__main__":
    main()
