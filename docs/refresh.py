"""`make docs`: rewrite the man pages, the output shown in the manual, and its picture."""

from docs.examples import PAGES, ROOT, in_shell, with_fresh_output
from docs.manpages import man_pages
from docs.python_examples import with_fresh_python_output

PICTURE = "regdiag test wages.csv 'wage ~ education + age + occupation' --save-plot ../docs/residuals.png"

for name, text in man_pages().items():
    (ROOT / "man" / name).write_text(text, "utf-8")
for page in PAGES:
    page.write_text(with_fresh_python_output(with_fresh_output(page.read_text("utf-8"))), "utf-8")
in_shell(PICTURE, ROOT / "sample_data").check_returncode()
