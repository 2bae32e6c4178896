"""CDS Hooks calls from many clients at once, on loopback: errors, latency and the server's memory.

Each client sends its next call as soon as it has an answer, so the server is never idle. The charts are simulated.
"""

import argparse
import http.client
import json
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import psutil

import nephrisk

CHARTS = 50
MOST_SECONDS = 600


def chart(seed, visits):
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
        when, setting = day(7 + 45 * visit), "IMP" if visit % 10 == 5 else "AMB"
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


def client(port, bodies, deadline):
    """Each call's seconds, and whether its card gave a risk."""
    connection, results = http.client.HTTPConnection("127.0.0.1", port, timeout=30), []
    for body in bodies:
        start = time.perf_counter()
        if start > deadline:
            sys.exit(f"Stopped after {MOST_SECONDS} seconds.")
        connection.request("POST", "/cds-services/nephrisk", body, {"Content-Type": "application/json"})
        answer = connection.getresponse()
        text = answer.read()
        results.append((time.perf_counter() - start, answer.status == 200 and b"Risk within" in text))
    connection.close()
    return results


def measure(server, port, bodies, calls, clients):
    deadline, results = time.perf_counter() + MOST_SECONDS, []
    print(f"{'calls':>7} {'errors':>7} {'median ms':>10} {'p99 ms':>7} {'max ms':>7} {'server RSS MB':>14}")

    def row(rows):
        median, p99, most = 1000 * np.percentile([seconds for seconds, _ in rows], [50, 99, 100])
        errors, memory = sum(not good for _, good in rows), server.memory_info().rss / 1e6
        return f"{errors:7} {median:10.0f} {p99:7.0f} {most:7.0f} {memory:14.1f}"

    start, cpu = time.perf_counter(), sum(server.cpu_times()[:2])
    shares = [[bodies[(at + each) % CHARTS] for each in range(calls // 5 // clients)] for at in range(clients)]
    with ThreadPoolExecutor(clients) as pool:
        for _ in range(5):
            latest = [each for rows in pool.map(lambda share: client(port, share, deadline), shares) for each in rows]
            results += latest
            print(f"{len(results):7} {row(latest)}")
    print(f"{'all':>7} {row(results)}")
    seconds, cpu = time.perf_counter() - start, sum(server.cpu_times()[:2]) - cpu
    print(f"{len(results) / seconds:.0f} calls a second; {1000 * cpu / len(results):.1f} ms of server CPU a call")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="by default, one is trained on a simulated cohort")
    parser.add_argument("--calls", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--visits", type=int, default=30)
    options = parser.parse_args()
    bodies = [chart(seed, options.visits) for seed in range(CHARTS)]
    with tempfile.TemporaryDirectory() as folder:
        model = options.model or Path(folder, "model.nephrisk")
        if not options.model:
            cohort = nephrisk.simulate_cohort(6000, seed=1)
            nephrisk.train(cohort, predictors=6, library="quick", splits=20).model.save(model)
        resources = bodies[0].count(b'"fullUrl"') + 1
        print(f"{options.clients} clients; {resources} resources and {len(bodies[0]) / 1000:.0f} kB a call")
        print(f"Load average before: {os.getloadavg()[0]:.1f}")
        command = [sys.executable, "-m", "nephrisk", "serve", "--model", str(model), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                first = process.stderr.readline()
                address = re.search(r"127\.0\.0\.1:(\d+)", first) or sys.exit(first)
                measure(psutil.Process(process.pid), int(address[1]), bodies, options.calls, options.clients)
            finally:
                process.terminate()


if __name__ == "__main__":
    main()
