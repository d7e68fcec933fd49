"""The user's test jets and taggers, prepared as for a study, but without its parts."""

from dataclasses import replace

from support import toy_jets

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


def run_stages(context, out):
    with open_store(out, "cpu") as store:
        context.stages.graph.run(store)
    return {name: tagger.value for name, tagger in context.taggers.items()}
