"""What a rollback takes from the earlier revision, within a field that it otherwise keeps."""

from kubeferry.core.keys import Object


def serving_earlier_versions(earlier: Object, live: Object) -> Object:
    """Returns a CRD with the live versions, which also serves each version that `earlier` does.

    Stored objects may need the newer schemas and storage version, so those stay.
    """
    served = {each["name"]: each for each in earlier["spec"]["versions"] if each.get("served")}
    versions = [
        each | {"served": True} if served.pop(each["name"], None) else each
        for each in live["spec"]["versions"]
    ]
    versions += [each | {"storage": False} for each in served.values()]
    return earlier | {"spec": earlier["spec"] | {"versions": versions}}
