"""What a program written against an older surface would notice in a newer one. Each yields sentences."""

_POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")
_NAMED = ("POSITIONAL_OR_KEYWORD", "KEYWORD_ONLY")
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems")


def of_signature(old, new):
    now = {name: (place, kind, default) for place, (name, kind, default) in enumerate(new)}
    for place, (name, kind, default) in enumerate(old):
        if name not in now:
            yield f"lost {name}"
            continue
        new_place, new_kind, new_default = now.pop(name)
        if kind in _POSITIONAL and (new_place != place or new_kind not in _POSITIONAL):
            yield f"moved {name}"
        if kind in _NAMED and new_kind not in _NAMED:
            yield f"no longer takes {name} by name"
        if default not in (None, new_default):
            yield f"changed the default of {name}"
    yield from (
        f"needs {name}" for name, (_, kind, default) in now.items() if not default and "VAR" not in kind
    )


def of_commands(old, new):
    for name, was in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        before, after = (dict(enumerate(each["arguments"])) | each["options"] for each in (was, new[name]))
        yield from (f"{name} {key} is gone" for key in before.keys() - after.keys())
        for key, now in after.items():
            then = before.get(key)
            if now["required"] and not (then and then["required"]):
                yield f"{name} needs {key}"
            for what in ("default", "variable", "flag", "many") if then else ():
                if then[what] != now[what] and not (what == "default" and then["required"]):
                    yield f"{name} {key} changed its {what}"
            if then and now["choices"] and not (then["choices"] and {*then["choices"]} <= {*now["choices"]}):
                yield f"{name} {key} takes fewer values"


class Documents:
    def __init__(self, old, new):
        self.old, self.new = old, new

    def breaks(self):
        for path, operations in self.old["paths"].items():
            for method, was in operations.items():
                now = self.new["paths"].get(path, {}).get(method)
                for each in self._operation(was, now) if now else ["is gone"]:
                    yield f"{method.upper()} {path} {each}"

    def _operation(self, was, now):
        if was["operationId"] != now["operationId"]:
            yield "has another operationId"
        yield from self._schema(_parameters(was), _parameters(now), "parameters", sent=True)
        old_body, new_body = was.get("requestBody", {}), now.get("requestBody", {})
        if new_body.get("required") and not old_body.get("required"):
            yield "needs a body"
        yield from self._content(old_body, new_body, "body", sent=True)
        for status, reply in was["responses"].items():
            if status not in now["responses"]:
                yield f"no longer answers {status}"
            else:
                yield from self._content(reply, now["responses"][status], status, sent=False)

    def _content(self, was, now, where, sent):
        for kind, old in was.get("content", {}).items():
            if new := now.get("content", {}).get(kind):
                yield from self._schema(old["schema"], new["schema"], where, sent)
            else:
                yield f"{where} is no longer {kind}"

    def _schema(self, was, now, where, sent):
        """What was sent must still be taken, and what is answered now must be what was promised."""
        if sent and was.get("default") not in (None, now.get("default")):
            yield f"{where} changed its default"
        before, after = _kinds(self.old, was), _kinds(self.new, now)
        if None in (before if not sent else after):  # anything goes
            return
        for kind in before.keys() - after.keys() if sent else after.keys() - before.keys():
            yield f"{where} {'no longer takes' if sent else 'may now be'} {kind}"
        for kind in before.keys() & after.keys():
            old, new = before[kind], after[kind]
            narrow, wide = (old, new) if sent else (new, old)
            if "enum" in wide and not ("enum" in narrow and {*narrow["enum"]} <= {*wide["enum"]}):
                yield f"{where} changed its values"
            for bound in (*_LOWER, *_UPPER, "pattern") if sent else ():
                if bound in new and old.get(bound) != new[bound]:
                    looser = (
                        bound in old and bound != "pattern" and (new[bound] < old[bound]) == (bound in _LOWER)
                    )
                    yield from [] if looser else [f"{where} has a tighter {bound}"]
            for name in {*wide.get("required", ())} - {*narrow.get("required", ())}:
                yield f"{where}.{name} is {'now' if sent else 'no longer'} required"
            for name, field in old.get("properties", {}).items():
                if name in new.get("properties", {}):
                    yield from self._schema(field, new["properties"][name], f"{where}.{name}", sent)
                else:
                    yield f"{where}.{name} is gone"
            if "items" in old:
                yield from self._schema(old["items"], new.get("items", {}), f"{where}[]", sent)


def _parameters(operation):
    """As the schema of one object."""
    listed = operation.get("parameters", [])
    required = [each["name"] for each in listed if each.get("required")]
    return {
        "type": "object",
        "properties": {each["name"]: each["schema"] for each in listed},
        "required": required,
    }


def _kinds(document, schema):
    """A schema's alternatives, by type."""
    if "$ref" in schema:
        return _kinds(document, document["components"]["schemas"][schema["$ref"].rpartition("/")[2]])
    if "anyOf" in schema:
        return {kind: one for each in schema["anyOf"] for kind, one in _kinds(document, each).items()}
    return {schema.get("type"): schema}
