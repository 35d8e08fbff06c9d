"""`stream-nb check`: test the connection, and list the topics and permissions needed."""

from contextlib import closing

import typer

from stream_nb.cli.run import RUN_SETTINGS, ConfigArgument, build_job
from stream_nb.cli.settings import Settings, takes_settings
from stream_nb.cli.terminal import printable, say
from stream_nb.kafka.check import Requirement, check_service
from stream_nb.kafka.clients.connect import connect
from stream_nb.kafka.clients.settings import ConnectionSettings


@takes_settings(*RUN_SETTINGS)
def check(settings: Settings, config: ConfigArgument = None) -> None:
    """Test whether `run` would work with these settings; list the topics and ACLs it needs."""
    job = build_job(settings)
    needs = job.needs()
    connection = settings.build(ConnectionSettings)
    with closing(connect(connection, job.service.name)) as client:
        print(printable(f"Connected to {connection.bootstrap_servers} with {connection.client}."))
        requirements = check_service(client, job.service.name, needs)

    print(f"\n{_table(requirements)}\n")
    print("ACLs, as arguments for kafka-acls.sh --add --allow-principal User:NAME")
    for requirement in requirements:
        print(f"  {requirement.acl_arguments()}", flush=True)
    problems = [problem for requirement in requirements for problem in requirement.problems]
    for problem in problems:
        say(problem)
    if problems:
        raise typer.Exit(1)
    print("\nReady to run.")


def _table(requirements: list[Requirement]) -> str:
    rows = [
        (each.role, each.name + "*" * each.is_prefix, "PROBLEM" if each.problems else each.state)
        for each in requirements
    ]
    role_width, name_width, _ = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        f"  {role:{role_width}}  {name:{name_width}}  {state}" for role, name, state in rows
    )
