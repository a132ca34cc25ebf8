"""Incidents from the public data sets."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from benchmarks.explain.incident import Incident


def petshop(data: Path, told: bool) -> list[Incident]:
    folder, incidents = data / "petshop", []
    for row in pd.read_csv(folder / "causes.csv").itertuples():
        frame = pd.read_csv(folder / "incidents" / f"{row.incident}.csv").drop(columns="time")
        edges = [*map(tuple, pd.read_csv(folder / f"edges-{row.scenario}.csv").to_numpy())]
        incidents.append(Incident(row.incident, frame, row.target, [row.root_cause], edges))
    return [replace(incident, told=told) for incident in incidents]


def tennessee_eastman(data: Path) -> list[Incident]:
    folder, incidents = data / "tennessee-eastman", []
    for row in pd.read_csv(folder / "causes.csv").itertuples():
        frame = pd.read_csv(folder / "incidents" / f"{row.incident}.csv").drop(columns="time")
        incidents.append(Incident(row.incident, frame, None, row.root_cause.split(";")))
    return incidents


def sock_shop(data: Path, run: int) -> list[Incident]:
    """The first or the second run of each fault."""
    folder, incidents = data / "sock-shop", []
    for row in pd.read_csv(folder / "causes.csv").itertuples():
        if row.incident.endswith(f"-{run}"):
            frame = pd.read_csv(folder / f"{row.incident}.csv")
            incidents.append(Incident(row.incident, frame, None, [row.root_cause]))
    return incidents


def light_tunnel(data: Path) -> list[Incident]:
    """Each experiment that acts on one column, against the reference experiment."""
    table = pd.read_csv(data / "light-tunnel" / "measurements.csv")
    experiments = dict(list(table.groupby("environment")))
    reference, incidents = experiments.pop("reference"), []
    for name, rows in experiments.items():
        column = name.rpartition("_")[0]
        if column in table:
            frame = pd.concat([reference.assign(period="normal"), rows.assign(period="incident")])
            incidents.append(Incident(name, frame.drop(columns="environment"), None, [column]))
    return incidents


def quiet_stretches(data: Path) -> list[Incident]:
    """Normal rows of each system, of which the last are passed off as an incident."""
    plant = pd.read_csv(data / "tennessee-eastman" / "normal.csv").drop(columns="time")
    tunnel = pd.read_csv(data / "light-tunnel" / "measurements.csv")
    tunnel = tunnel[tunnel.pop("environment") == "reference"]
    cuts = [(plant, None, start, 160, 160) for start in range(0, len(plant) - 319, 160)]
    cuts += [(tunnel, None, start, 200, 50) for start in range(0, 1000, 250)]
    for incident in petshop(data, False)[::4]:
        before, _ = incident.periods()
        cuts += [(before, incident.target, 0, rows, 5) for rows in (300, 390, 480, 570)]
    incidents = []
    for number, (table, target, start, n_before, n_after) in enumerate(cuts):
        period = ["normal"] * n_before + ["incident"] * n_after
        frame = table.iloc[start : start + len(period)].assign(period=period)
        incidents.append(Incident(f"stretch {number}", frame, target, []))
    return incidents
