"""SKOS vocabularies and OBO ontologies. A category may have several parents."""

import io
import logging
import re

from hiergen.errors import InputError
from hiergen.tree.taxonomy import Category, Taxonomy, plain


def skos(text: str) -> Taxonomy:
    """In Turtle, N-Triples or RDF/XML. The title is the English label, and the other labels are aliases."""
    from rdflib import RDF, RDFS, SKOS, Graph, URIRef

    logging.getLogger("rdflib").setLevel(logging.ERROR)  # it warns of odd dates and URIs, which change nothing here
    try:
        graph = Graph().parse(data=text, format="xml" if re.match(r"<(\?xml|!|\w+:RDF)", text) else "turtle")
    except Exception as error:  # each of its parsers has errors of its own
        raise InputError(f"is not valid RDF: {plain(str(error))[:150]}") from None
    broader = SKOS.broader | ~SKOS.narrower | RDFS.subClassOf
    concepts = {
        *graph.subjects(RDF.type, SKOS.Concept),
        *(end for pair in graph.subject_objects(broader) for end in pair),
    }

    def texts(concept: URIRef, *properties: URIRef) -> list[str]:
        def english_first(value: object) -> tuple[bool, str, str]:
            language = getattr(value, "language", None) or "en"
            return not language.startswith("en"), language, str(value)

        return [
            plain(str(value)) for own in properties for value in sorted(graph.objects(concept, own), key=english_first)
        ]

    def category(concept: URIRef) -> Category:
        local_name = re.split("[/#]", concept)[-1]
        title, *aliases = texts(concept, SKOS.prefLabel, RDFS.label, SKOS.notation, SKOS.altLabel) or [local_name]
        parents = sorted(
            {str(up) for up in graph.objects(concept, broader) if isinstance(up, URIRef) and up != concept}
        )
        description = next(iter(texts(concept, SKOS.definition, SKOS.scopeNote)), "")
        return Category(str(concept), tuple(parents), title, str(concept), description, tuple(aliases))

    return Taxonomy.from_categories(map(category, sorted(own for own in concepts if isinstance(own, URIRef))))


def obo(text: str) -> Taxonomy:
    """Parents are those of `is_a`. Obsolete terms are left out."""
    import obonet

    try:
        graph = obonet.read_obo(io.StringIO(f"ontology: taxonomy\n{text}"))  # it warns of one with no name
    except (ValueError, KeyError) as error:
        raise InputError(f"is not valid OBO: {plain(str(error))[:150]}") from None
    return Taxonomy.from_categories(
        Category(
            name=id,
            parents=tuple(term.get("is_a", ())),
            title=term.get("name", ""),
            id=id,
            description=term.get("def", "").rpartition('"')[0][1:],
            aliases=tuple(term.get("alt_id", ())),
        )
        for id, term in graph.nodes(data=True)
        if term
    )
