# The part of the OpenAPI description that is written by hand. `go test ./internal/schema -update`
# adds the schemas of the types in package rollout, and writes openapi.json.
openapi: 3.1.0
info:
  title: Tidegate
  version: v1
  description: Submit documents, read the state of rollouts, and follow events. A parameter that is not listed is refused.
servers:
  - url: http://127.0.0.1:7070
security: [{token: []}, {}]
paths:
  /healthz:
    get:
      operationId: getHealth
      summary: Says that the process is running. Every role serves it.
      responses:
        "200": &ok
          description: The text "ok".
          content: {text/plain: {schema: {type: string}}}
  /readyz:
    get:
      operationId: getReadiness
      summary: Says whether Redis and NATS can be used, and if not, why. Every role serves it.
      responses:
        "200": *ok
        default: &failure {$ref: "#/components/responses/Failure"}
  /metrics:
    get:
      operationId: getMetrics
      summary: Gives the process's metrics. Every role serves it.
      responses:
        "200":
          description: The metrics, in Prometheus's text format.
          content: {text/plain: {schema: {type: string}}}
  /v1/requests:
    post:
      operationId: submit
      summary: Submits one document, and waits up to 10 seconds for the verdict.
      parameters:
        - &key {$ref: "#/components/parameters/IdempotencyKey"}
        - &actor {$ref: "#/components/parameters/Actor"}
      requestBody:
        required: true
        content:
          application/json: &document {schema: {$ref: "#/components/schemas/Document"}}
          application/yaml: *document
          application/cloudevents+json:
            schema:
              type: object
              required: [specversion, id, data]
              properties:
                specversion: {const: "1.0"}
                id: {type: string}
                source: {type: string}
                data: {$ref: "#/components/schemas/Document"}
      responses:
        "200": &accepted
          description: Accepted.
          content: &answer {application/json: {schema: {$ref: "#/components/schemas/Answer"}}}
        "202": &queued {description: "Stored, but no scheduler has answered yet.", content: *answer}
        "400": {description: The document is malformed. It was not stored., content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Answer"}, {$ref: "#/components/schemas/Error"}]}}}}
        "403": &forbidden {description: "The caller may not do this. If the scheduler found that, the body is its answer.", content: {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Answer"}, {$ref: "#/components/schemas/Error"}]}}}}
        "413": {description: The body is over 512 KiB., content: *answer}
        "422": &rejected {description: The scheduler rejected it., content: *answer}
        default: *failure
  /v1/plan:
    post:
      operationId: plan
      summary: Says what some documents would do, and changes nothing. Every role may call it.
      description: It answers 413 beyond 8 MiB, 5,000 documents, 1,000 apps or about 128 MiB of memory. A process makes four plans at once, and answers 429 to a large one while others hold that memory.
      parameters:
        - *actor
        - {name: rollouts, in: query, description: Adds the Rollouts as they would run. The token must be one that may read them., schema: {type: boolean, default: false}}
      requestBody:
        required: true
        content:
          application/json: {schema: {type: array, maxItems: 5000, items: {$ref: "#/components/schemas/Document"}}}
          application/yaml: {schema: {type: string, description: A file of documents.}}
      responses:
        "200":
          description: The outcomes, of which the last may be a rejection.
          content:
            application/json:
              schema:
                type: object
                required: [at, outcomes]
                properties:
                  at: {type: string, format: date-time, description: When the documents are taken to be sent.}
                  outcomes: {type: array, description: "One for each document, up to the first that would be rejected.", items: {$ref: "#/components/schemas/Outcome"}}
        "400": {description: A document is malformed., content: &answerOrError {application/json: {schema: {anyOf: [{$ref: "#/components/schemas/Answer"}, {$ref: "#/components/schemas/Error"}]}}}}
        "413": {description: "The body is over 8 MiB, or there is too much in it to decide at once.", content: *answerOrError}
        default: *failure
  /v1/documents/{kind}:
    get:
      operationId: listDocuments
      summary: Lists the stored documents of one kind. They come by name, as a request would take them again.
      parameters:
        - {name: kind, in: path, required: true, description: "Location, Freeze, Policy, Environment, App, Ship, Rollout or Weights, in any case, singular or plural.", schema: {type: string}}
        - {name: name, in: query, description: "Only those with this name, or of this app.", schema: {type: string}}
        - {name: environment, in: query, description: "Only the Rollout, Ship or Weights in this environment.", schema: {type: string}}
        - {name: version, in: query, description: The Rollout or Ship of this version. The default is the newest., schema: {type: string}}
        - {name: number, in: query, description: The Rollout or Ship with this number., schema: {type: integer, minimum: 1}}
        - {name: running, in: query, description: Passes over the Rollouts that were taken back., schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The documents, of which there may be none.
          content:
            application/json:
              schema:
                type: object
                required: [documents]
                properties:
                  documents: {type: array, items: {$ref: "#/components/schemas/Document"}}
                  withheld: {type: array, items: {type: string}, description: "Why each of the others is missing: the token may not read it, or its record is unusable."}
        default: *failure
  /v1/apps:
    get:
      operationId: listApps
      summary: Lists every app's status by name, or a page of them with limit and after.
      parameters:
        - {name: after, in: query, description: "Only the apps whose names come after this. For the next page, give the last name of the one before.", schema: {type: string}}
        - {name: limit, in: query, description: At most this many apps. A page with fewer is the last., schema: {type: integer, minimum: 0}}
        - {name: brief, in: query, description: "Leaves out routes, weights, projections, checks, and older versions that have ended and hold no traffic.", schema: {type: boolean, default: false}}
        - &environment {name: environment, in: query, description: Only what is in this environment. The default one is named default., schema: {type: string}}
      responses:
        "200":
          description: The apps.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/AppStatus"}}}}
        default: *failure
  /v1/overview:
    get:
      operationId: overview
      summary: Says what runs in each app's environments, and which apps need a person.
      parameters:
        - {name: search, in: query, description: Only the apps that match each of these words., schema: {type: string, maxLength: 1000}}
        - {name: limit, in: query, description: At most this many apps., schema: {type: integer, minimum: 0}}
        - {name: offset, in: query, description: Leaves out this many of the first that match., schema: {type: integer, minimum: 0}}
      responses:
        "200":
          description: The apps, the most urgent first.
          content: {application/json: {schema: {$ref: "#/components/schemas/Fleet"}}}
        default: *failure
  /v1/apps/{app}:
    get:
      operationId: getApp
      summary: Returns one app's status.
      parameters:
        - &app {name: app, in: path, required: true, schema: {type: string}}
        - {name: version, in: query, description: Only this version., schema: {type: string}}
        - {name: number, in: query, description: Only the rollout with this number., schema: {type: integer}}
        - *environment
      responses:
        "200":
          description: The app.
          content: {application/json: {schema: {$ref: "#/components/schemas/AppStatus"}}}
        default: *failure
  /v1/apps/{app}/history:
    get:
      operationId: getHistory
      summary: Lists an app's last 100 requests and what came of them, oldest first.
      parameters: [*app, *environment]
      responses:
        "200":
          description: The requests.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/HistoryEntry"}}}}
        default: *failure
  /v1/apps/{app}/offers:
    get:
      operationId: listOffers
      summary: Lists the commands that the caller could usefully send now. Those are approvals, pauses, resumes, aborts and rollbacks.
      description: >-
        `answer` is what the command would be told. A rollback has the versions that it goes `to`, and the locations in which the version `stays`.
        `held` says what would still hold the rollout, and `weights` what would become of weights that were set by hand.
        After 2 seconds of work it adds only aborts, so an app with very many runs may lack its oldest rollbacks.
      parameters:
        - *app
      responses:
        "200":
          description: Each has a Command that is refused once its run, Ship or gate has been replaced.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [version, number, command, answer]
                  properties: {version: {type: string}, number: {type: integer}, environment: {type: string}, command: {type: object}, answer: {type: string}, to: {type: array, items: {type: string}}, stays: {type: array, items: {type: string}}, held: {type: string}, weights: {enum: [paused, resumed, dropped]}}
        default: *failure
  /v1/apps/{app}/handover:
    get:
      operationId: getHandover
      summary: Says how to configure the routers before releasing the app.
      parameters:
        - *app
        - {name: location, in: query, description: Only this location's routes., schema: {type: string}}
      responses:
        "200":
          description: An entry for each route on which a version serves.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [location, route, router, advice]
                  properties: {environment: {type: string}, location: {type: string}, route: {type: string}, router: {type: string}, advice: {type: string}, lines: {type: array, items: {type: string}}}
        default: *failure
  /v1/apps/{app}/profile:
    post:
      operationId: takeProfile
      summary: Returns the merged pprof profiles of a version's endpoints.
      parameters:
        - *app
        - {name: version, in: query, description: The default is the newest that runs., schema: {type: string}}
        - {name: type, in: query, schema: {type: string, enum: [cpu, heap], default: cpu}}
        - {name: seconds, in: query, description: How long a cpu profile measures., schema: {type: integer, minimum: 1, maximum: 300, default: 30}}
        - {name: route, in: query, description: The route whose endpoints are asked. The default is the first., schema: {type: string}}
        - {name: port, in: query, description: Replaces each endpoint's port., schema: {type: integer, minimum: 1, maximum: 65535}}
        - {name: path, in: query, description: The path under which pprof is served., schema: {type: string, default: /debug/pprof}}
        - {name: environment, in: query, description: Needed only if the version runs in several., schema: {type: string}}
      responses:
        "200":
          description: At least one endpoint gave a profile.
          content: {application/json: {schema: {$ref: "#/components/schemas/Profile"}}}
        default: *failure
  /v1/locations:
    get:
      operationId: listLocations
      summary: Lists the locations and their health.
      responses:
        "200":
          description: The locations.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/LocationStatus"}}}}
        default: *failure
  /v1/freezes:
    get:
      operationId: listFreezes
      summary: Lists the freezes that are in force or to come, by name.
      responses:
        "200":
          description: The freezes.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/FreezeStatus"}}}}
        default: *failure
  /v1/workers:
    get:
      operationId: listProcesses
      summary: Lists the live schedulers and workers.
      responses:
        "200":
          description: The processes.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Process"}}}}
        default: *failure
  /v1/doctor:
    get:
      operationId: examine
      summary: Checks the installation, and says how to mend what is wrong.
      responses:
        "200":
          description: The findings, good and bad.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Finding"}}}}
        default: *failure
  /v1/outages:
    get:
      operationId: listOutages
      summary: Says whether Redis, NATS, the leader or a pool's workers are away. It is cheap enough to poll.
      responses:
        "200":
          description: The findings. There are none if all is well.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Finding"}}}}
        default: *failure
  /v1/events:
    get:
      operationId: followEvents
      summary: Sends the events that are kept, oldest first, and then new ones.
      description: >-
        A comment every 15 seconds keeps the connection open, and a client that takes nothing for 30 seconds is dropped.
        A caller may have 100 streams on each API process. With follow=false, a response that cannot reach the last event is broken rather than closed.
      parameters:
        - &ofApp {name: app, in: query, description: Only those of this app., schema: {type: string}}
        - {name: since, in: query, description: "A length of time such as 90m, or an RFC 3339 time.", schema: {type: string}}
        - {name: follow, in: query, description: "With false, the response ends after the last stored event.", schema: {type: boolean, default: true}}
        - *environment
        - {name: Last-Event-ID, in: header, description: Resumes after this id line. It overrides since., schema: {type: string}}
      responses:
        "200":
          description: Server-sent events. Each data line is an Event.
          content: {text/event-stream: {schema: {type: string}}}
        default: *failure
  /v1/jobs:
    get:
      operationId: listJobs
      summary: Lists the dead jobs, oldest first.
      parameters:
        - *ofApp
        - &inLocation {name: location, in: query, description: Only those in this location., schema: {type: string}}
        - *environment
      responses:
        "200":
          description: The jobs.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/DeadJob"}}}}
        default: *failure
  /v1/jobs/{id}:
    get:
      operationId: getJob
      summary: Returns one dead job.
      parameters:
        - &job {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The job.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeadJob"}}}
        default: *failure
  /v1/jobs/replay:
    post:
      operationId: replayJobs
      summary: Replays dead jobs, with one request for each app. Give any of app, location and environment, or else all. The status is the first of 403, 422 and 202 that any answer has.
      parameters:
        - *ofApp
        - *inLocation
        - *environment
        - {name: all, in: query, description: Every dead job., schema: {type: boolean, const: true}}
        - &reason {name: reason, in: query, description: Kept in the app's history., schema: {type: string}}
        - *key
        - *actor
      responses:
        "200":
          description: All were accepted, or there was none to send.
          content: &answers {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Answer"}}}}
        "202": {description: "All are stored, but some have no answer yet.", content: *answers}
        "403": {description: "The caller may not do this, or not all of it.", content: {application/json: {schema: {anyOf: [{type: array, items: {$ref: "#/components/schemas/Answer"}}, {$ref: "#/components/schemas/Error"}]}}}}
        "422": {description: Some were rejected., content: *answers}
        default: *failure
  /v1/jobs/{id}/replay:
    post:
      operationId: replayJob
      summary: Replays one dead job.
      parameters: [*job, *reason, *key, *actor]
      responses: {"200": *accepted, "202": *queued, "403": *forbidden, "422": *rejected, default: *failure}
  /v1/jobs/{id}/drop:
    post:
      operationId: dropJob
      summary: Takes one dead job off the list.
      parameters: [*job, *reason, *key, *actor]
      responses: {"200": *accepted, "202": *queued, "403": *forbidden, "422": *rejected, default: *failure}
  /v1/sign-in:
    get:
      operationId: listSignInProviders
      summary: Lists the OpenID providers that people can sign in with.
      security: []
      responses:
        "200":
          description: The providers. There are none without --oidc.
          content:
            application/json:
              schema:
                type: array
                items:
                  type: object
                  required: [name, url]
                  properties: {name: {type: string}, url: {type: string, description: Where a browser begins to sign in.}}
        default: *failure
  /v1/sign-in/{provider}:
    get:
      operationId: beginSignIn
      summary: Sends a browser to the provider's login page.
      security: []
      parameters:
        - &provider {name: provider, in: path, required: true, schema: {type: string}}
        - name: state
          in: query
          required: true
          description: Random text, which comes back with the code. One that begins with "port.PORT." goes to that port on 127.0.0.1, one with "paste." to a page to copy from, and any other to the dashboard.
          schema: {type: string, minLength: 16, maxLength: 128}
        - {name: challenge, in: query, required: true, description: The PKCE challenge by the method S256., schema: {type: string}}
      responses:
        "303": {description: To the provider.}
        default: *failure
  /v1/sign-in/{provider}/callback:
    get:
      operationId: finishSignIn
      summary: Takes the provider's answer, with whatever parameters it has, and passes it to whoever began the sign-in.
      security: []
      parameters: [*provider]
      responses:
        "200": {description: A line to paste., content: {text/plain: {schema: {type: string}}}}
        "303": {description: To the dashboard or the command line.}
        default: *failure
  /v1/sign-in/{provider}/token:
    post:
      operationId: redeemSignIn
      summary: Gets an ID token for a code and its PKCE verifier, or for a refresh token. Send the expired token too, to have a rate limit of your own.
      parameters: [*provider]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: {code: {type: string}, verifier: {type: string}, refreshToken: {type: string}}
      responses:
        "200":
          description: The credentials.
          content:
            application/json:
              schema:
                type: object
                required: [provider, token]
                properties: {provider: {type: string}, token: {type: string, description: The bearer token.}, refreshToken: {type: string}}
        default: *failure
  /v1/sign-in/{provider}/revoke:
    post:
      operationId: signOut
      summary: Has the provider revoke a refresh token, if it can.
      parameters: [*provider]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, required: [refreshToken], properties: {refreshToken: {type: string}}}}}
      responses:
        "200": {description: It is done., content: {application/json: {schema: {type: object}}}}
        default: *failure
  /v1/me:
    get:
      operationId: getCaller
      summary: Says who the caller is, and what they may do.
      responses:
        "200":
          description: The caller.
          content: {application/json: {schema: {$ref: "#/components/schemas/Caller"}}}
        default: *failure
  /v1/tokens:
    get:
      operationId: listTokens
      summary: Lists the tokens by name, without their secrets. For admins.
      responses:
        "200":
          description: The tokens.
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}
        default: *failure
    post:
      operationId: createToken
      summary: Creates a token. For admins.
      parameters: [*actor]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name, role]
              additionalProperties: false
              properties:
                name: {type: string}
                role: {type: string, enum: [viewer, deployer, approver, admin]}
                apps: {type: array, items: {type: string}, description: Those that a deployer or an approver may act on. An approver with none may act on all.}
                environments: {type: array, items: {type: string}, description: The only ones that a deployer or an approver may act in. With none it may act in all.}
                expiresAt: {type: string, format: date-time, description: When it stops working. With none it works until it is revoked.}
      responses:
        "200":
          description: The token, with its secret.
          content: &token {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: *failure
  /v1/tokens/{name}:
    delete:
      operationId: revokeToken
      summary: Revokes a token. For admins.
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The token that was revoked., content: *token}
        default: *failure
  /v1/openapi.json:
    get:
      operationId: getDescription
      summary: Returns the OpenAPI description.
      responses:
        "200":
          description: An OpenAPI 3.1 document.
          content: {application/json: {schema: {type: object}}}
        default: *failure
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: "A token's secret, or an OpenID provider's ID token. Needed under /v1, but for signing in, with --oidc or once any token exists."}
  parameters:
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: The request's id. For a day, a repeat for the same app gets the first answer and changes nothing, and another document is rejected.
      schema: {type: string, maxLength: 200}
    Actor:
      name: Tidegate-Actor
      in: header
      description: Who asks, for the app's history. With a token it is ignored, and the token's name is kept.
      schema: {type: string}
  responses:
    Failure:
      description: |
        An error. Its status and `reason` are among these:

        - 400: `InvalidParameter` for a query parameter that is unknown, repeated or malformed, `InvalidProof` for a sign-in's body, and `InvalidToken` for a token that cannot be created.
        - 401: `Unauthorized`, for a token that is missing, unknown, revoked or expired.
        - 403: `Forbidden`, `CrossOrigin` for a change sent by another site's page, and `UnknownHost` if there are no tokens and `Host` is not loopback.
        - 404: `UnknownApp`, `UnknownVersion`, `UnknownJob`, `UnknownLocation`, `UnknownEnvironment`, `UnknownToken`, `UnknownProvider`, `UnknownPath`, and `NotAnAPI` from a process without that role.
        - 405: `MethodNotAllowed`.
        - 409: `TokenExists`.
        - 429, with `Retry-After`: `TooManyRequests` over the rate limit, `QueueFull` if too many requests wait, and `TooManyStreams`.
        - 500: `RecordUnusable`, if the app's stored record cannot be read.
        - 503: `StateUnavailable`, `QueueUnavailable` or `ProviderUnavailable`, while Redis, NATS or an OpenID provider is away. It is safe to try again, with the same `Idempotency-Key`.
        - For a profile, 409, 429, 502 or 503: `NotRunning`, `SeveralEnvironments`, `TooManyProfiles`, `NoProfile` or `ProfileInterrupted`.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
  schemas:
    Outcome:
      type: object
      description: What would come of one document, if those before it had been applied.
      required: [answer]
      properties:
        answer: {$ref: "#/components/schemas/Answer"}
        plan: {$ref: "#/components/schemas/Plan", description: Only the steps that would be taken. It has no waves for a Rollout that starts nothing.}
        way:
          type: array
          description: A Ship's environments in order, in place of a plan.
          items:
            type: object
            required: [environment, plan]
            properties:
              environment: {type: string}
              policy: {type: string}
              after: {type: string, description: The environment in which the version must have completed first.}
              gate: {type: boolean, description: It waits for an approval before its first wave.}
              needs: {type: array, items: {$ref: "#/components/schemas/Need"}}
              plan: {$ref: "#/components/schemas/Plan"}
              endsAt: {type: string, format: date-time}
              waitsFor: {type: string}
        rollouts: {type: array, items: {type: object}, description: "With the parameter rollouts, the fields of each Rollout that it would start, now or on its way."}
        effects:
          type: array
          description: The rollouts that it would turn back, hold up or end, its own included.
          items:
            type: object
            required: [version, phase, reason, message]
            properties: {version: {type: string}, environment: {type: string}, phase: {type: string}, reason: {type: string}, message: {type: string}}
        projection: {type: array, items: {$ref: "#/components/schemas/Forecast"}, description: "The changes to come; for a Rollout, those of its own version."}
        projectionCut: {type: boolean, description: There are more changes than the projection holds.}
        endsAt: {type: string, format: date-time, description: "When the rollout would end, or the weights be reached, at the earliest."}
        waitsFor: {type: string, description: What a person would have to do first.}
    Error:
      type: object
      required: [reason, message]
      properties:
        reason: {type: string, description: A name for programs.}
        message: {type: string, description: A sentence for people.}
