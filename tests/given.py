"""The user's test jets and taggers, prepared as for a study, but without its parts."""

from dataclasses import replace

from support import toy_jets

from jetsurf.io.stream import JetStream
from jetsurf.pipeline.given_jets import GivenTest
from jetsurf.pipeline.selection import Sample
from jetsurf.pipeline.stages import Stages
from jetsurf.pipeline.store import open_store
from jetsurf.studies.request import parse_request
from jetsurf.workflow.preparing import prepare_study

TRAIN = toy_jets(400)


def context_of(test, taggers=None, data=TRAIN, name="limit", **settings):
    """What a part is given."""
    request, given = parse_request(name, {"test": test, "taggers": taggers, **settings}), []
    study = replace(request.study, parts={"keep": given.append})
    prepare_study(replace(request, study=study, parts=["keep"]), data, "cpu")
    return given[0]


def reader_inputs(test, features="kin"):
    """What a `TaggerReader` takes first."""
    given, pair = (
        GivenTest(test, dict.fromkeys(("classes", "columns", "tree")), lambda jets: jets, features),
        ("top", "qcd"),
    )
    rows = given.find_rows(pair, JetStream.of(TRAIN), None)
    return Stages(pair, 0, "cpu"), given, rows, Sample(given.kept(rows, sorted(pair)), "test")


def run_reader(reader, tagger, out):
    found = reader.read("mine", tagger)
    with open_store(out / "reader", "cpu") as store:
        reader.stages.graph.run(store)
    return found.value


def run_stages(context, out):
    with open_store(out, "cpu") as store:
        context.stages.graph.run(store)
    return {name: tagger.value for name, tagger in context.taggers.items()}
