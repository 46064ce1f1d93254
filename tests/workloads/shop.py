"""A Flask page that renders a table, and with a URL as its argument, a client that keeps asking."""
import sys
import urllib.request

if __name__ == "__main__":
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(sys.argv[1]).read()
    print("ready", flush=True)
    while True:
        opener.open(sys.argv[1]).read()

import flask

app = flask.Flask(__name__)
TABLE = app.jinja_env.from_string(
    "{% for row in rows %}<tr><td>{{ row.name|title }}<td>{{ row.price|round(2) }}{% endfor %}"
)


def catalogue():
    return [{"name": "item <%d>" % i, "price": i / 7} for i in range(300)]


@app.route("/")
def page():
    return TABLE.render(rows=sorted(catalogue(), key=lambda row: row["name"]))
