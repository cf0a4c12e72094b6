// The edit mode: its toolbar, its selection and its forms. The server applies each edit to the model file.

/** @import { ComponentForm, CouplingForm, Edit, Frame, ModelForm, PaletteEntry } from "./protocol.js" */
import { getElement, getInput, createElement, createSmallButton, renderIfChanged } from "./dom.js";
import { isEditing, select, selected, sendCommand, showToast, transientView } from "./client.js";
import { getDiagram, getEventNode, reveal } from "./diagram.js";
import { FieldList, NewField, createField, createForm } from "./forms.js";
import { loadPalette } from "./palette.js";
import { handleWiring, showSelectedWire } from "./wiring.js";

const [canvas, dialogPanel, formPanel] = [getElement("canvas"), getElement("edit-dialog"), getElement("edit-forms")];
/** @type {Frame["editor"]} */
let editor = null;
/** The version of the diagram for which the palette was loaded. */
let paletteVersion = -1;
/** The paths that Shift-clicks have added to the selection. @type {Set<string>} */
const marked = new Set();

/** @param {string} parent @param {string} name */
const joinPath = (parent, name) => (parent ? `${parent}.${name}` : name);
/** @param {string} path */
const getParent = (path) => path.slice(0, Math.max(0, path.lastIndexOf(".")));
const listSelectedPaths = () => [...new Set([selected.get() ?? "", ...marked])].filter(Boolean);

/** @param {Edit} edit @param {(message: string) => void} [showError] */
const sendEdit = (edit, showError = showToast) => sendCommand({ type: "edit", edit, revision: editor?.revision ?? 0 }, showError);

/** Reveals the component `name`, or its first element if `fields` make it an array. @param {string} parent @param {string} name @param {FieldList} [fields] */
const revealComponent = (parent, name, fields) => reveal(joinPath(parent, name) + (fields?.getText("count") ? "[0]" : ""));

export function toggleEditing() {
  isEditing.set(Boolean(editor) && !isEditing.get());
  select(selected.get());
  if (editor && !isEditing.get()) sendCommand({ type: "hidePorts" });
}

/** Creates the field for a new name, which is `base` unless that is taken. @param {string} parent @param {string} base */
function createNameField(parent, base) {
  const isTaken = (/** @type {string} */ name) => getDiagram().nodes.some(({ key, array }) => [key, array].includes(joinPath(parent, name)));
  let name = base;
  for (let number = 2; isTaken(name); number++) name = `${base}_${number}`;
  return new FieldList([createField({ key: "name", text: name, isRequired: true })]);
}

/** @param {HTMLFormElement} form */
function openDialog(form) {
  form.querySelector(".buttons")?.append(createSmallButton("Cancel", () => dialogPanel.replaceChildren()));
  dialogPanel.replaceChildren(form);
  form.querySelector("textarea")?.select();
  form.querySelector("textarea")?.focus();
}

/** Asks for the parameters of a new component, in the selected coupled model or beside the selected component. @param {PaletteEntry} entry */
function openAddDialog({ name: typeName, about, fields }) {
  const parent = editor?.forms?.model?.path ?? getParent(editor?.forms?.component?.path ?? "");
  const [nameField, fieldList] = [createNameField(parent, typeName), new FieldList(fields)];
  const content = [createElement("p", { className: "note" }, about.replaceAll("`", "")), nameField.element, fieldList.element];
  openDialog(createForm(`New ${typeName}${parent && ` in ${parent}`}`, content, "Add", async (showError) => {
    const name = nameField.getText("name");
    if (await sendEdit({ kind: "add", parent, name, typeName, fields: fieldList.listChanges() }, showError)) revealComponent(parent, name, fieldList);
  }));
}

function openGroupDialog() {
  const paths = listSelectedPaths();
  const parent = getParent(paths[0]);
  const nameField = createNameField(parent, "group");
  openDialog(createForm("New coupled model", [createElement("p", { className: "note" }, `It will contain ${paths.join(", ")}.`), nameField.element], "Create", async (showError) => {
    const name = nameField.getText("name");
    if (await sendEdit({ kind: "group", paths, name }, showError)) revealComponent(parent, name);
  }));
}

async function deleteSelection() {
  const [{ wire }, paths] = [transientView, listSelectedPaths()];
  if ((wire || paths.length) && (await sendEdit(wire ? { kind: "disconnect", ports: wire } : { kind: "delete", paths }))) select(null);
}

/** @param {string | null} scope */
const createScopeNote = (scope) => (scope ? [createElement("p", { className: "note" }, `A change applies to every ${scope}.`)] : []);

/** @param {ComponentForm} component */
function createComponentForm({ path, name, type, scope, fields, hasOtherKeys }) {
  const [nameField, fieldList, newField] = [new FieldList([createField({ key: "name", text: name, isRequired: true })]), new FieldList(fields), new NewField()];
  const content = [...createScopeNote(scope), nameField.element, fieldList.element, ...(hasOtherKeys ? [newField.element] : [])];
  return createForm(`${name}: ${type}`, content, "Apply", async (showError) => {
    const [newName, changes] = [nameField.getText("name"), [...fieldList.listChanges(), ...newField.listChanges()]];
    const isAccepted = await sendEdit({ kind: "update", path, name: newName, fields: changes }, showError);
    if (isAccepted && (newName !== name || changes.some(([key]) => key === "count"))) revealComponent(getParent(path), newName, fieldList);
  });
}

/** @param {ModelForm} model */
function createModelForm({ path, scope, fields, parameters }) {
  const [fieldList, parameterList, newField] = [new FieldList(fields), new FieldList(parameters), new NewField()];
  const content = [...createScopeNote(scope), fieldList.element, createElement("h3", {}, "Parameters"), parameterList.element, newField.element];
  return createForm(scope ? `The model ${scope}` : "The model", content, "Apply", (showError) =>
    sendEdit({ kind: "configure", path, fields: fieldList.listChanges(), parameters: [...parameterList.listChanges(), ...newField.listChanges()] }, showError),
  );
}

/** @param {CouplingForm} coupling */
function createCouplingForm({ parent, index, texts: [from, to, delay] }) {
  const fields = [createField({ key: "from", text: from, isRequired: true }), createField({ key: "to", text: to, isRequired: true }), createField({ key: "delay", text: delay, default: "0" })];
  const fieldList = new FieldList(fields);
  const removeButton = createSmallButton("Remove", () => sendEdit({ kind: "setCoupling", parent, index, fields: null }));
  return createForm("Coupling", [fieldList.element], "Apply", (showError) => sendEdit({ kind: "setCoupling", parent, index, fields: fields.map(({ key }) => fieldList.getText(key)) }, showError), [removeButton]);
}

function showSelection() {
  for (const node of canvas.querySelectorAll("[data-node]")) node.classList.toggle("marked", marked.has(node.getAttribute("data-path") ?? ""));
  showSelectedWire();
  getInput("group").disabled = !listSelectedPaths().length;
  getInput("delete").disabled = !listSelectedPaths().length && !transientView.wire;
}

/** @param {Frame} frame */
export function showEditor(frame) {
  editor = frame.editor;
  // A new file starts in edit mode.
  if (editor && !editor.exists && isEditing.get() === null) toggleEditing();
  const forms = editor?.forms;
  document.body.classList.toggle("editing", Boolean(forms));
  Object.assign(getElement("edit"), { hidden: !editor, ariaPressed: String(Boolean(forms)), title: `Edit ${editor?.fileName} (E)` });
  getElement("empty-hint").hidden = getDiagram().nodes.length > 1;
  showSelection();
  if (!editor || !forms) return;

  if (paletteVersion !== frame.diagramVersion) loadPalette(openAddDialog);
  paletteVersion = frame.diagramVersion;
  [getInput("undo").disabled, getInput("redo").disabled] = [!editor.canUndo, !editor.canRedo];
  // An edit or an undo has removed the selection.
  if ((selected.get() && frame.selectedPath === selected.get() && !frame.selected) || forms.couplings?.length === 0) select(null);
  renderIfChanged(formPanel, forms, () => [
    ...(forms.note ? [createElement("p", { className: "note" }, forms.note.replaceAll("`", ""))] : []),
    ...(forms.component ? [createComponentForm(forms.component)] : []),
    ...(forms.model ? [createModelForm(forms.model)] : []),
    ...(forms.couplings ?? []).map(createCouplingForm),
  ]);
}

handleWiring((ports) => sendEdit({ kind: "connect", ports }));

addEventListener("selectionreplaced", () => {
  marked.clear();
  dialogPanel.replaceChildren();
});

canvas.addEventListener("click", (event) => {
  const path = getEventNode(event)?.path;
  if (!editor?.forms || !event.shiftKey || !path) return;
  event.stopImmediatePropagation();
  if (!marked.delete(path)) marked.add(path);
  showSelection();
}, { capture: true });

addEventListener("keydown", (event) => {
  if (!editor?.forms || /** @type {Element} */ (event.target).matches("input, select, textarea")) return;
  const key = `${event.ctrlKey || event.metaKey ? "ctrl+" : ""}${event.shiftKey ? "shift+" : ""}${event.key.toLowerCase()}`;
  const id = { "ctrl+z": "undo", "ctrl+shift+z": "redo", "ctrl+y": "redo", "ctrl+g": "group", delete: "delete", backspace: "delete" }[key];
  if (!id) return;
  event.preventDefault();
  getElement(id).click();
});

getElement("edit").onclick = toggleEditing;
getElement("undo").onclick = () => sendEdit({ kind: "undo" });
getElement("redo").onclick = () => sendEdit({ kind: "redo" });
getElement("group").onclick = openGroupDialog;
getElement("delete").onclick = deleteSelection;
