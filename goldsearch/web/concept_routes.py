"""Teach concepts, and browse by them. Names travel as parameters, since they may hold slashes and dots."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from goldsearch.classifying import Concept
from goldsearch.errors import ConceptError
from goldsearch.store.labels import concept_key
from goldsearch.web import training
from goldsearch.web.replies import Reply
from goldsearch.web.services import MOST_HITS, Id, Match, Shared

router = APIRouter(prefix="/concepts", tags=["concepts"])

Top = Annotated[int, Query(ge=1, le=MOST_HITS)]


class Labelling(BaseModel, extra="forbid"):
    name: str
    yes: list[Id] = Field([], description="Indexed pictures that show it.")
    no: list[Id] = Field([], description="Indexed pictures that do not.")
    retract: list[Id] = Field([], description="Pictures whose label is to be taken back.")


@router.get("", response_model=list[Concept])
def list_concepts(services: Shared) -> Reply:
    """All concepts, by name."""
    return Reply(services.collection.concepts.all() if services.catalogue.exists else [])


@router.post("/labels", response_model=Concept)
def label_pictures(services: Shared, labelling: Labelling) -> Reply:
    """Label pictures for a concept, new or not, and train it."""
    concepts = services.collection.concepts
    yes, no, retract = (list(map(services.path_for, ids)) for ids in (labelling.yes, labelling.no, labelling.retract))
    if not (yes or no or retract):
        raise ConceptError("give at least one picture to label")
    services.apart.train(partial(training.label, services.collection.directory, labelling.name, yes, no, retract))
    return Reply(next(found for found in concepts.all() if concept_key(found.name) == concept_key(labelling.name)))


@router.delete("", response_model=list[Concept])
def remove_concept(services: Shared, name: str) -> Reply:
    """Delete a concept and its labels. Returns the others."""
    services.collection.concepts.remove(name)
    return list_concepts(services)


@router.get("/pictures", response_model=list[Match])
def find_concept(services: Shared, name: str, top: Top = 10) -> Reply:
    """The files most likely to show a concept. Each score is a probability."""
    services.prepare_concepts(name)
    return Reply(services.matches(services.collection.concepts.find(name, top=top)))


@router.get("/suggestions", response_model=list[Match])
def suggest_labels(services: Shared, name: str, top: Top = 10) -> Reply:
    """The unlabelled pictures whose labels would teach a concept the most."""
    services.prepare_concepts(name)
    return Reply(services.matches(services.collection.concepts.suggest(name, top=top)))
