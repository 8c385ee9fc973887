//! Notebooks and PDFs.

use serde_json::{Value, json};

use crate::files::{codes, edit, read, write};
use crate::harness::{Reply, Rig, assert_has, assert_lacks};

/// In Jupyter's layout, with a number that writing the JSON afresh would respell.
const NOTEBOOK: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "id": "intro",
   "metadata": {},
   "source": [
    "# Café"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "id": "plot",
   "metadata": {"scale": 1.50},
   "outputs": [
    {"output_type": "stream", "name": "stdout", "text": ["hi\n"]},
    {"output_type": "display_data", "metadata": {}, "data": {"image/png": "iVBORw0KGgo"}}
   ],
   "source": [
    "name = \"hi\"\n",
    "print(name)"
   ]
  }
 ],
 "metadata": {},
 "nbformat": 4,
 "nbformat_minor": 5
}
"##;

#[test]
fn a_notebook_reads_as_cells_and_an_edit_changes_only_a_source() {
    let rig = Rig::calling([
        read("n.ipynb"),
        read("n.ipynb"),
        edit("n.ipynb", "name = \"hi\"\nprint(name)", "name = \"ho\"\nprint(name)"),
        edit("n.ipynb", "\"scale\": 1.50", "\"scale\": }"),
        write("n.ipynb", "{}"),
    ]);
    let results = rig.file("n.ipynb", NOTEBOOK).results();
    let cells = "[cell 1: markdown, id intro]\n# Café\n[cell 2: code, id plot]\nname = \"hi\"\nprint(name)\n\
        [output]\nhi\n[output]\n[image/png]\n";
    assert!(results[0].ends_with(cells), "{}", results[0]);
    assert_eq!(results[1], "(Unchanged since you last read it.)");
    assert_eq!(codes(&rig)[2..], ["", "FS_EDIT_NOT_FOUND", "FS_NOT_OBSERVED"]);
    assert_eq!(rig.read("n.ipynb"), NOTEBOOK.replace(r#"\"hi\""#, r#"\"ho\""#));
}

#[test]
fn cells_are_added_replaced_and_deleted() {
    let change = |mut arguments: Value| {
        arguments["notebook_path"] = "n.ipynb".into();
        Reply::call("NotebookEdit", arguments)
    };
    let rig = Rig::calling([
        change(json!({"cell_id": "intro", "edit_mode": "insert", "new_source": "import os\n1"})),
        read("n.ipynb"),
        change(json!({"cell": 2, "cell_type": "markdown", "new_source": "Words"})),
        Reply::bash("cp n.ipynb three.json"),
        change(json!({"cell": 2, "cell_action": "delete"})),
        change(json!({"cell": 2, "cell_action": "delete"})),
        change(json!({"cell": 2, "cell_action": "delete"})),
        change(json!({"cell": 3, "cell_action": "delete"})),
    ]);
    let results = rig.file("n.ipynb", NOTEBOOK).results();
    let three: Value = serde_json::from_str(&rig.read("three.json")).unwrap();
    let added =
        json!({"cell_type": "markdown", "id": "added-1", "metadata": {}, "source": ["Words"]});
    assert_eq!(three["cells"][1], added);
    // A cell that the model has not seen under that number is shown, and not deleted.
    assert_eq!(codes(&rig)[4..7], ["FS_NOT_OBSERVED", "", "FS_NOT_OBSERVED"]);
    assert_has(&results[6], "[cell 2: code, id plot]\nname");
    assert_has(&results[7], "there is no cell `3`; give a number from 1 to 2");
    assert_eq!(rig.read("n.ipynb"), NOTEBOOK);
}

#[test]
fn a_notebook_that_has_lost_its_last_cell_is_not_unchanged() {
    let rig = Rig::calling([read("n.ipynb"), Reply::bash("cp short n.i*"), read("n.ipynb")]);
    let mut short: Value = serde_json::from_str(NOTEBOOK).unwrap();
    short["cells"].as_array_mut().unwrap().pop();
    let results = rig.file("n.ipynb", NOTEBOOK).file("short", short.to_string()).results();
    assert!(results[2].ends_with("# Café\n"), "{}", results[2]);
}

#[test]
fn a_pdf_that_cannot_be_converted_says_how() {
    let rig = Rig::calling([read("broken.pdf"), read("unnamed")]);
    let content = "%PDF-1.3\n1 0 obj\nendobj\n";
    for result in rig.file("broken.pdf", content).file("unnamed", content).results() {
        assert_has(&result, "is a PDF; get its text in bash with `pdftotext");
        assert_lacks(result, "endobj");
    }
}

#[test]
#[ignore = "needs pdftotext"]
fn a_pdf_reads_as_text() {
    let pdf = "%PDF-1.4\n1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj\n\
        2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj\n\
        3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 99]/Contents 4 0 R\
        /Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj\n\
        4 0 obj <</Length 38>> stream\nBT /F 12 Tf 9 50 Td (Due in May) Tj ET\nendstream endobj\n\
        trailer <</Root 1 0 R>>\n%%EOF\n";
    let rig = Rig::calling([
        read("-a b.PDF"),
        Reply::call("Read", json!({"file_path": "-a b.PDF", "pages": 2})),
    ]);
    assert_eq!(
        rig.file("-a b.PDF", pdf).results(),
        ["[page 1]\nDue in May\n", "(The last page is 1.)\n"]
    );
}
