// The JSON protocol between the page and the session. Times are exact decimals, sent as strings.

/** A component, or one of its ports. The empty path is the top model, and `[*]` denotes every element of an array. */
export interface Target { path: string; port: string | null; isInput: boolean }
export interface Port { target: Target; type: string; isNumber: boolean }

/** Steps per second, model time units per wall-clock second, or as fast as possible. */
export type Speed = { steps: number } | { realTime: number } | "unpaced";

/** `pause` also cancels a replay, `step` defaults to the last at `time`, and a null `path` ends an isolation. */
export type Command =
  | { type: "run" | "pause" | "stepBack" }
  | { type: "step"; count: number }
  | { type: "speed"; speed: Speed }
  | { type: "goTo"; time: string; step?: number }
  | { type: "restart"; clearInjections: boolean }
  | { type: "inject"; elapsed: string; input: { test: string } | { port: string; value: string } }
  | { type: "removeInjection"; index: number }
  | { type: "setParameter"; name: string; value: string | null }
  | { type: "breakpoint" | "plot"; target: Target }
  | { type: "toggleNode"; key: string }
  | { type: "toggleArray"; array: string }
  /** Shows or hides the uncoupled ports of a node. */
  | { type: "togglePorts"; key: string }
  /** Hides the uncoupled ports again, which a frame with `isEditing` has shown on every node. */
  | { type: "hidePorts" }
  | { type: "reveal"; path: string }
  | { type: "edit"; edit: Edit; revision: number }
  | { type: "isolate"; path: string | null };

/**
 * A change to the model file. `fields` and `parameters` are keys with the texts of their form fields, where an empty text
 * removes the key. `parent`, and the `path` of `configure`, are those of a coupled model.
 */
export type Edit =
  | { kind: "add"; parent: string; name: string; typeName: string; fields: string[][] }
  | { kind: "update"; path: string; name: string | null; fields: string[][] }
  | { kind: "delete"; paths: string[] }
  | { kind: "group"; paths: string[]; name: string }
  | { kind: "connect" | "disconnect"; ports: Target[] }
  // `fields` are the source, the target and the delay. Null removes the coupling.
  | { kind: "setCoupling"; parent: string; index: number; fields: string[] | null }
  | { kind: "configure"; path: string; fields: string[][]; parameters: string[][] }
  | { kind: "undo" | "redo" };

export interface Field { key: string; text: string; help: string; default: string; isRequired: boolean; choices: string[] }
export interface PaletteEntry { name: string; summary: string; about: string; fields: Field[] }
/** `scope` is the model under `[models]` that a change applies to. With `hasOtherKeys`, the parameters are not known. */
export interface ComponentForm { path: string; name: string; type: string; scope: string | null; fields: Field[]; hasOtherKeys: boolean }
export interface ModelForm { path: string; scope: string | null; fields: Field[]; parameters: Field[] }
export interface CouplingForm { parent: string; index: number; texts: string[] }

export interface Editor {
  fileName: string;
  exists: boolean;
  /** It counts the changes by other programs. An edit that is based on an earlier revision is rejected. */
  revision: number;
  canUndo: boolean;
  canRedo: boolean;
  /** The forms for the selection, in edit mode. `note` says why there are none. */
  forms: { component?: ComponentForm | null; model?: ModelForm | null; couplings?: CouplingForm[]; note?: string } | null;
}

/** The diagram. The SVG's `data-node` and `data-pin` attributes are indices into `nodes` and `pins`. */
export interface Diagram {
  svg: string;
  /** `path` and `target` are of the displayed element of an array, and `pattern` covers all elements. */
  nodes: { path: string; pattern: string; key: string; array: string | null; isExpanded: boolean }[];
  pins: (Port & { pattern: Target })[];
  /** The source pin and the target pin of each wire. */
  wires: [number, number][];
  hasOmittedWires: boolean;
}

/** A message of the latest step: the wires that it followed, or its source pin if it is undelivered. */
export interface MessageAnimation { wires: number[]; pin: number | null; text: string; count: number }

export interface LogEntry { time: string; step: number; kind: string; subject: string; text: string }

export interface Component {
  path: string;
  /** The index of the innermost diagram node that contains the component. */
  node: number;
  type: string;
  array: { path: string; count: number; previous: string | null; next: string | null } | null;
  ports: Port[];
  omittedPortCount: number;
  atomic: { phase: string; last: string; next: string; state: string; node?: string | null } | null;
}

/** The limits of a zoomed chart, and `count` or `time` if a plotted port is shown as a histogram. */
export interface ChartView { x?: number[]; y?: number[]; histogram?: string }

export interface Chart {
  /** It identifies the chart in requests. That of a chart of the model is its index. */
  key: string;
  title: string;
  svg: string;
  /** The limits of x and of y, and their coordinates in the SVG. */
  bounds: { ranges: number[][]; pixels: number[][] };
  /** Whether a zoom applies to y too. */
  isPlanar: boolean;
  target: Target | null;
  /** Whether it is of a plotted port that has had no message yet. */
  isEmpty: boolean;
}

/** A snapshot of everything that the page displays. */
export interface Frame {
  version: number;
  name: string;
  isolatedPaths: string[];
  /** Whether the page shows a real-time run that it cannot control. */
  isLive: boolean;
  state: "paused" | "running" | "replaying" | "ended" | "failed";
  statusText: string;
  error: string | null;
  /** The path of the component that `error` is attributed to. */
  failedComponent: string | null;
  time: string;
  /** The number of the latest step at that time. */
  step: number | null;
  isAtStart: boolean;
  /** The model time at the right end of the timeline. */
  timelineEnd: string;
  transitions: number;
  speed: Speed;
  /** The version at which the diagram last changed. `diagram` is null if the client has this version. */
  diagramVersion: number;
  diagram: Diagram | null;
  /** `hiddenImminent` is the path of an imminent component in an element that an expanded array does not display. */
  nodeStates: { phase: string; sigma: string; isImminent: boolean; hasChanged: boolean; hiddenImminent: string | null }[];
  animations: MessageAnimation[];
  /** A window of the `count` rows, newest first. The first `futureCount` of all rows are after the current step. */
  events: { rows: LogEntry[]; offset: number; count: number; futureCount: number };
  charts: Chart[];
  enlargedChart: Chart | null;
  omittedPlotCount: number;
  /** The selection that the client sent, and that component if it exists. */
  selectedPath: string | null;
  selected: Component | null;
  /** It is null if the model is read-only. */
  editor: Editor | null;
  /** `note` says why there are no results. */
  results: { values: [string, string][]; omittedCount: number; totalCount: number; warnings: string[]; omittedWarningCount: number; note: string | null };
  /** The path of each process model, and a line for each of its processes and shared objects. */
  processes: [string, string][];
  parameters: { name: string; value: string; override: string | null }[];
  /** What the latest reload could not keep. */
  notices: string[];
  breakpoints: Target[];
  plotted: Target[];
  inputs: {
    tests: string[];
    ports: { name: string; suggestion: string; takesJobs: boolean }[];
    omittedPortCount: number;
    /** The time and the label of each, oldest first. */
    injections: [string, string][];
  };
}
