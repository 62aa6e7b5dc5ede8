"""`show` and `ui`. They read one file, and run none of the project's code."""

from argparse import Namespace

from lely.cli import boundary, gate
from lely.engine.own_files import is_ours
from lely.errors import Refused
from lely.render.terminal import result_lines
from lely.system.console import Console, is_stdout
from lely_ir import codec
from lely_ir.plan import Plan
from lelyc.review.view import Review


def show(args: Namespace) -> int:
    review = Review(args.format, github=args.github, ci=args.ci, forks="allow")

    def body(console: Console) -> int:
        saved = gate.read_saved(args.file)
        if isinstance(saved, Plan):
            review.show_plan(console, saved, saved=True)
            review.publish_plan(console, saved, saved=True)
            return 0
        if args.format == "json":
            console.data(codec.encode_result(saved))
        elif args.format == "md":
            review.show(console, saved)
        else:
            console.show(result_lines(saved, alone=True))
        review.publish(console, saved)
        return 0

    return boundary.run("plan", body, as_json=args.format == "json", view=review)


def ui(args: Namespace) -> int:
    def body(console: Console) -> int:
        from lelyc.review import page

        saved = gate.read_saved(args.file)
        file = args.output or args.file.with_suffix(".html")
        boundary.check_output(file, [args.file])
        if args.output is None and file.exists() and not is_ours(str(file)):
            raise Refused(f"{file} is not a page that lely made; name another file with -o")
        html = page.plan_page(saved) if isinstance(saved, Plan) else page.result_page(saved)
        console.write_text(file, html)
        if not is_stdout(file):
            console.log(f"Wrote {file}")
            if console.interactive if args.open is None else args.open:
                import webbrowser

                if not webbrowser.open(file.resolve().as_uri()):
                    console.log("There is no browser to open it in.")
        return 0

    return boundary.run("plan", body)
