// The parts of the API's JSON that the dashboard reads. Package rollout defines them.

interface AppStatus {
  app: string;
  serving: Serving;
  environments?: EnvironmentStatus[];
  ships?: ShipStatus[];
  deployments?: DeploymentStatus[];
  versions: VersionStatus[];
  weights?: { message: string };
  projection: { at: string; version: string; environment?: string; locations: string[]; traffic: number; needsApproval?: boolean }[] | null;
  warnings?: string[];
  /** addOffers sets it. */
  offers?: Rehearsed[];
}

interface EnvironmentStatus {
  name: string;
  serving: Serving;
  weights?: { message: string };
}

type Standing = Pick<VersionStatus, "phase" | "reason" | "message"> & Partial<Pick<VersionStatus, "rollbackOf" | "locations" | "wave">>;

interface ShipStatus extends Standing {
  number: number;
  version: string;
  environments: string[];
  environment: string;
}

interface DeploymentStatus extends Standing {
  location: string;
  environment?: string;
  namespace: string;
  name: string;
  serving?: string;
  git?: string;
}

interface Failure {
  check: string;
  location: string;
  together?: string[];
  summary?: string;
  errors?: string[];
  comparison?: Comparison;
  comparedBy?: string;
}

interface Freshness {
  readAt?: string;
  unknown?: string;
}

interface Reading extends Freshness {
  global?: boolean;
  traffic?: { versions: Record<string, number>; foreign?: number };
}

interface ServingGroup extends Reading {
  locations: string[];
  count: number;
  routes?: string[];
}

interface Serving {
  message: string;
  warning?: string;
  at: string;
  groups: ServingGroup[];
  cut?: boolean;
  readings?: (Reading & { route: string; location: string })[];
}

interface VersionStatus {
  version: string;
  /** It is 0 while a Ship waits for the environment. */
  number: number;
  environment?: string;
  ship?: number;
  phase: string;
  reason: string;
  message: string;
  actor: string;
  submittedAt: string;
  finishedAt?: string;
  endsAt?: string;
  waitsFor?: string;
  awaits?: string;
  rollbackOf?: string;
  failure?: Failure;
  pools?: { check: string; locations: number; summary: string }[];
  links?: Record<string, string>;
  shares?: { at: string; traffic: number }[];
  rates?: Rates[];
  checksCut?: boolean;
  wave: number;
  waves: number;
  step: number;
  steps: number;
  locations: VersionLocation[];
}

interface Rates {
  check: string;
  old?: string;
  percentile?: number;
  slowerThan?: string;
  oldSlowerThan?: string;
  windows: { from: string; until: string; new?: number; old?: number; allowed?: number }[];
}

interface HistoryEntry {
  at: string;
  requestId: string;
  actor: string;
  request: string;
  version?: string;
  number?: number;
  environment?: string;
  ship?: number;
  links?: Record<string, string>;
  note?: string;
  accepted: boolean;
  answer: string;
  phase?: string;
  outcome?: string;
}

interface VersionLocation extends Freshness {
  name: string;
  status: string;
  wave: number;
  traffic: number;
  wanted: number;
  measured?: number;
  rolledBack?: boolean;
  hosts?: { address: string; state: string; since?: string; message?: string; output?: string }[];
  replicas?: Freshness & { ready: number; wanted: number };
  message?: string;
  checks?: CheckStatus[];
}

interface CheckStatus extends Freshness {
  name: string;
  verdict: string;
  advisory?: boolean;
  summary?: string;
  comparison?: Comparison;
  errors?: string[];
}

type Comparison = Record<"new" | "old", { version: string; requests: number; bad: number }>;

interface Summary {
  state: string;
  version?: string;
  phase?: string;
  reason: string;
  message: string;
}

interface EnvironmentOverview extends Summary {
  name: string;
  groups: ServingGroup[];
  cut?: boolean;
}

type Fleet = { counts: Record<string, number>; found: number; apps: Overview[] };

type ShipOnItsWay = { version: string; environments: string[]; environment: string };

interface Overview extends Summary {
  app: string;
  environments: EnvironmentOverview[];
  ships?: ShipOnItsWay[];
}

interface Finding {
  check: string;
  subject?: string;
  status: string;
  message: string;
  fix?: string;
}

interface LocationStatus {
  name: string;
  environment?: string;
  region?: string;
  pool?: string;
  schedulable?: boolean;
  router: Record<string, unknown>;
  conditions: { type: string; status: string; reason: string; message: string; readAt?: string }[] | null;
}

interface Process {
  id: string;
  role: string;
  leader: boolean;
  pool?: string;
  slots?: number;
  host: string;
  pid: number;
  startedAt: string;
}

interface DeadJob {
  id: string;
  app: string;
  version: string;
  location: string;
  environment?: string;
  attempts: number;
  reason: string;
  error: string;
  diedAt: string;
  state?: string;
  actions?: string[];
}

interface RolloutEvent {
  id: string;
  type: string;
  time: string;
  data: { version: string; number?: number; actor?: string; message: string; traffic?: number; locations?: string[] };
}

interface Caller {
  name: string;
  rights: { role: string; apps?: string[]; environments?: string[] }[];
}

interface Answer {
  verdict: "accepted" | "rejected" | "queued";
  reason: string;
  message: string;
}

/** A command that would take effect now, and the rollout that it is about. */
interface Rehearsed {
  version: string;
  number: number;
  environment?: string;
  command: Command;
  answer: string;
  to?: string[];
  stays?: string[];
  weights?: "paused" | "resumed" | "dropped";
  held?: string;
}

interface Command {
  app: string;
  action: string;
  version?: string;
  number?: number;
  environment?: string;
  ship?: number;
  wave?: number;
  step?: string;
  job?: string;
  reason?: string;
}

// The dashboard's own types.

/** A command, and the words with which a person is asked to confirm it. */
interface Offer {
  label: string;
  style: "primary" | "danger" | "";
  question: string;
  effect: string;
  /** What it does, or leaves undone, that its name does not suggest. */
  warning?: string;
  command: Command;
}

type Child = Node | string | false | undefined | Child[];

interface Page {
  title: string;
  /** The link in the navigation that it belongs under. */
  section: string;
  /** The one app that it is about, if any. */
  app?: string;
  /** Whether it needs the events that are kept. Other pages only hear of new ones. */
  showsEvents?: boolean;
  /** Whether it must be read again when the search changes. */
  searchesOnServer?: boolean;
  /** Reads the API, and returns a function that draws what was read. */
  load(signal: AbortSignal): Promise<(events: RolloutEvent[] | undefined, search: string) => Child>;
}

/** The server writes this module from its list of the kinds of router. */
declare module "*/routers.js" {
  export const routerNames: Record<string, string>;
}

interface SignInProvider {
  name: string;
  url: string;
}

type Proof = { code: string; verifier: string } | { refreshToken: string };
