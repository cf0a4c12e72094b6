/* An FMU for FMI 2.0 and 3.0, in co-simulation and model exchange. `plant.rs` declares its variables.
 *
 * It has a first-order lag, a bouncing ball and a periodic counter, which all have closed forms. It returns an error
 * for a call that the standard does not allow in its current mode.
 */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK, WARNING, DISCARD, ERROR, FATAL };
enum { INSTANTIATED = 1, CONFIGURATION = 2, INITIALIZATION = 4, EVENT = 8, CONTINUOUS = 16, STEP = 32, TERMINATED = 64 };
enum {
    X, HEIGHT, SPEED, DER_X, DER_HEIGHT, DER_SPEED, BOUNCES, TICKS, PRODUCT, INITIAL_U, RESOURCE, LABEL_LENGTH, U, GEAR,
    IS_ON, RATE, GRAVITY, PERIOD, FAIL_TIME, FAIL_STATUS, STOP_TIME, FIXED_STEP, MAX_INSTANCES, LABEL, SIZE, VECTOR,
    DOUBLED, COUNT
};
#define MAX_SIZE 8

typedef struct {
    double values[COUNT], vector[MAX_SIZE], time, completed_time;
    int mode;
} State;

typedef void (*Logger2)(void *, const char *, int, const char *, const char *, ...);
typedef void (*Logger3)(void *, int, const char *, const char *);
typedef struct { Logger2 logger; void *(*allocate)(size_t, size_t); void (*release)(void *); void *finished, *environment; } Callbacks;
typedef struct { State state; bool is_co_simulation; const Callbacks *callbacks; Logger3 logger; void *environment; } Plant;

static _Atomic int instance_count;

#define V(index) (plant->state.values[index])
#define REQUIRE(condition) if (!(condition)) return report(plant, ERROR, __func__)
#define REQUIRE_MODE(modes) REQUIRE(plant->state.mode & (modes))
#define SWITCH_MODE(from, to) { REQUIRE_MODE(from); plant->state.mode = (to); return OK; }

static int report(Plant *plant, int status, const char *message) {
    if (plant->logger) plant->logger(plant->environment, status, "logStatusError", message);
    else plant->callbacks->logger(plant->callbacks->environment, "plant", status, "logStatusError", "%s (%.1f%%)", message, 2.5);
    return status;
}

static Plant *create_plant(Plant *plant, const char *token, const char *resources, const char *separator) {
    char path[4096];
    snprintf(path, sizeof path, "%s%snumber.txt", resources, separator);
    FILE *file = strcmp(token, "plant-token") ? NULL : fopen(path, "r");
    if (!file) return report(plant, ERROR, "wrong token"), free(plant), NULL;
    if (fscanf(file, "%lf", &V(RESOURCE)) != 1) abort();
    fclose(file);
    plant->state.mode = INSTANTIATED;
    V(HEIGHT) = V(RATE) = V(GEAR) = V(IS_ON) = 1, V(SIZE) = 2;
    V(PERIOD) = V(FAIL_TIME) = V(STOP_TIME) = V(MAX_INSTANCES) = 1e9;
    instance_count++;
    return plant;
}

static int inject_failure(Plant *plant) {
    return plant->state.time >= V(FAIL_TIME) ? report(plant, (int)V(FAIL_STATUS), "the valve is stuck") : OK;
}

static double get_value(Plant *plant, uint32_t reference) {
    switch (reference) {
    case DER_X: return V(RATE) * (V(U) - V(X));
    case DER_HEIGHT: return V(SPEED);
    case DER_SPEED: return -V(GRAVITY);
    case PRODUCT: return V(U) * V(GEAR) * V(IS_ON);
    default: return V(reference);
    }
}

static int set_value(Plant *plant, uint32_t reference, double value) {
    bool is_input = reference >= U && reference <= IS_ON;
    REQUIRE_MODE(reference == SIZE ? CONFIGURATION : is_input ? INITIALIZATION | EVENT | STEP : INSTANTIATED);
    V(reference) = value;
    return OK;
}

static int enter_initialization(Plant *plant, double time) {
    plant->state.time = plant->state.completed_time = time;
    SWITCH_MODE(INSTANTIATED, INITIALIZATION)
}

static int do_step(Plant *plant, double time, double step, bool *is_terminated) {
    REQUIRE_MODE(STEP);
    REQUIRE(fabs(time - plant->state.time) < 1e-9 && step > 0 && (!V(FIXED_STEP) || step == V(FIXED_STEP)));
    V(X) = V(U) + (V(X) - V(U)) * exp(-V(RATE) * step);
    plant->state.time = time + step;
    V(TICKS) = floor(plant->state.time / V(PERIOD) + 1e-9);
    *is_terminated = plant->state.time >= V(STOP_TIME);
    return inject_failure(plant);
}

static int update_discrete_states(Plant *plant, bool *needs_iteration, bool *is_terminated, double *next_time) {
    REQUIRE_MODE(EVENT);
    bool bounces = V(HEIGHT) <= 0 && V(SPEED) < 0, ticks = plant->state.time >= (V(TICKS) + 1) * V(PERIOD);
    if (bounces) V(SPEED) *= -0.5, V(HEIGHT) = 0, V(BOUNCES)++;
    V(TICKS) += ticks;
    *needs_iteration = bounces || ticks;
    *is_terminated = plant->state.time >= V(STOP_TIME);
    *next_time = fmin((V(TICKS) + 1) * V(PERIOD), V(STOP_TIME));
    return OK;
}

static int complete_step(Plant *plant) {
    REQUIRE_MODE(CONTINUOUS);
    plant->state.completed_time = plant->state.time;
    return inject_failure(plant);
}

/* Defines a function that is the same in both versions. */
#define DEFINE(name2, name3, parameters, ...) int fmi2##name2 parameters __VA_ARGS__ int fmi3##name3 parameters __VA_ARGS__
#define SHARED(name, parameters, ...) DEFINE(name, name, parameters, __VA_ARGS__)

SHARED(ExitInitializationMode, (Plant *plant), {
    REQUIRE(instance_count <= V(MAX_INSTANCES));
    V(INITIAL_U) = V(U);
    SWITCH_MODE(INITIALIZATION, plant->is_co_simulation ? STEP : EVENT)
})
SHARED(Terminate, (Plant *plant), SWITCH_MODE(EVENT | CONTINUOUS | STEP, TERMINATED))
SHARED(EnterEventMode, (Plant *plant), {
    REQUIRE(plant->state.time == plant->state.completed_time);
    SWITCH_MODE(CONTINUOUS, EVENT)
})
SHARED(EnterContinuousTimeMode, (Plant *plant), SWITCH_MODE(EVENT, CONTINUOUS))
SHARED(SetTime, (Plant *plant, double time), {
    REQUIRE(plant->state.mode == CONTINUOUS && time >= plant->state.completed_time);
    return plant->state.time = time, OK;
})
SHARED(SetContinuousStates, (Plant *plant, const double *states, size_t count), {
    REQUIRE(plant->state.mode == CONTINUOUS && count == 3);
    return memcpy(&V(X), states, count * sizeof *states), OK;
})
#define READ_VECTOR(length, element) (Plant *plant, double *values, size_t count), { \
    REQUIRE(count == length); for (size_t i = 0; i < count; i++) values[i] = element; return OK; }
#define EXPAND(macro, ...) macro(__VA_ARGS__)
EXPAND(SHARED, GetContinuousStates, READ_VECTOR(3, V(X + i)))
EXPAND(SHARED, GetNominalsOfContinuousStates, READ_VECTOR(3, 1))
EXPAND(SHARED, GetEventIndicators, READ_VECTOR(1, V(HEIGHT)))
EXPAND(DEFINE, GetDerivatives, GetContinuousStateDerivatives, READ_VECTOR(3, get_value(plant, DER_X + i)))
DEFINE(GetFMUstate, GetFMUState, (Plant *plant, State **state), { return *(*state = malloc(sizeof(State))) = plant->state, OK; })
DEFINE(SetFMUstate, SetFMUState, (Plant *plant, State *state), { return plant->state = *state, OK; })
DEFINE(FreeFMUstate, FreeFMUState, (Plant *plant, State **state), { return free(*state), *state = NULL, OK; })
DEFINE(SerializedFMUstateSize, SerializedFMUStateSize, (Plant *plant, State *state, size_t *size), { return *size = sizeof *state, OK; })
DEFINE(SerializeFMUstate, SerializeFMUState, (Plant *plant, State *state, char *bytes, size_t size), { return memcpy(bytes, state, size), OK; })
DEFINE(DeSerializeFMUstate, DeserializeFMUState, (Plant *plant, const char *bytes, size_t size, State **state), {
    REQUIRE(size == sizeof(State));
    return *state = memcpy(malloc(size), bytes, size), OK;
})

#define ACCESSORS(get, set, type, ...) \
    int get(Plant *plant, const uint32_t *references, size_t count, type *values __VA_ARGS__) { \
        for (size_t i = 0; i < count; i++) values[i] = get_value(plant, references[i]); \
        return OK; \
    } \
    int set(Plant *plant, const uint32_t *references, size_t count, const type *values __VA_ARGS__) { \
        for (size_t i = 0; i < count; i++) if (set_value(plant, references[i], values[i])) return ERROR; \
        return OK; \
    }
ACCESSORS(fmi2GetReal, fmi2SetReal, double)
ACCESSORS(fmi2GetInteger, fmi2SetInteger, int)
ACCESSORS(fmi2GetBoolean, fmi2SetBoolean, int)
ACCESSORS(fmi3GetFloat64, fmi3SetFloat64, double, , size_t value_count)
ACCESSORS(fmi3GetInt32, fmi3SetInt32, int32_t, , size_t value_count)
ACCESSORS(fmi3GetUInt64, fmi3SetUInt64, uint64_t, , size_t value_count)
ACCESSORS(fmi3GetBoolean, fmi3SetBoolean, bool, , size_t value_count)

void fmi2FreeInstance(Plant *plant) { instance_count--; free(plant); }
void fmi3FreeInstance(Plant *plant) { instance_count--; free(plant); }

Plant *fmi2Instantiate(const char *name, int kind, const char *token, const char *uri, const Callbacks *callbacks, int visible, int logging) {
    Plant *plant = callbacks->allocate(1, sizeof *plant);
    plant->is_co_simulation = kind == 1, plant->callbacks = callbacks;
    return create_plant(plant, token, uri + strlen("file://"), "/");
}
int fmi2SetupExperiment(Plant *plant, int has_tolerance, double tolerance, double start, int has_stop, double stop) { return plant->state.time = start, OK; }
int fmi2EnterInitializationMode(Plant *plant) { return enter_initialization(plant, plant->state.time); }
int fmi2SetString(Plant *plant, const uint32_t *references, size_t count, const char **values) { return set_value(plant, LABEL_LENGTH, strlen(*values)); }
int fmi2DoStep(Plant *plant, double time, double step, int is_final) {
    bool is_terminated = false;
    int status = do_step(plant, time, step, &is_terminated);
    return is_terminated ? DISCARD : status;
}
int fmi2GetBooleanStatus(Plant *plant, int kind, int *value) { return *value = kind == 3 && plant->state.time >= V(STOP_TIME), OK; }
int fmi2CompletedIntegratorStep(Plant *plant, int is_final, int *event, int *terminate) { return *event = *terminate = 0, complete_step(plant); }
typedef struct { int needs_iteration, terminate, nominals_changed, states_changed, has_next_time; double next_time; } EventInfo;
int fmi2NewDiscreteStates(Plant *plant, EventInfo *info) {
    bool needs_iteration = false, terminate = false;
    int status = update_discrete_states(plant, &needs_iteration, &terminate, &info->next_time);
    info->needs_iteration = info->states_changed = needs_iteration, info->terminate = terminate, info->has_next_time = 1;
    return status;
}

Plant *fmi3InstantiateModelExchange(const char *name, const char *token, const char *path, bool visible, bool logging, void *environment, Logger3 logger) {
    Plant *plant = calloc(1, sizeof *plant);
    plant->environment = environment, plant->logger = logger;
    return create_plant(plant, token, path, "");
}
Plant *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *path, bool visible, bool logging, bool event_mode,
        bool early_return, const uint32_t *variables, size_t count, void *environment, Logger3 logger, void *update) {
    Plant *plant = fmi3InstantiateModelExchange(name, token, path, visible, logging, environment, logger);
    if (plant) plant->is_co_simulation = true;
    return plant;
}
int fmi3EnterConfigurationMode(Plant *plant) SWITCH_MODE(INSTANTIATED, CONFIGURATION)
int fmi3ExitConfigurationMode(Plant *plant) SWITCH_MODE(CONFIGURATION, INSTANTIATED)
int fmi3EnterInitializationMode(Plant *plant, bool has_tolerance, double tolerance, double start, bool has_stop, double stop) {
    return has_tolerance ? DISCARD : enter_initialization(plant, start);
}
int fmi3SetString(Plant *plant, const uint32_t *references, size_t count, const char **values, size_t value_count) { return set_value(plant, LABEL_LENGTH, strlen(*values)); }
int fmi3GetFloat32(Plant *plant, const uint32_t *references, size_t count, float *values, size_t value_count) {
    REQUIRE(count == 1 && value_count == V(SIZE));
    for (size_t i = 0; i < value_count; i++) values[i] = plant->state.vector[i] * (*references == DOUBLED ? 2 : 1);
    return OK;
}
int fmi3SetFloat32(Plant *plant, const uint32_t *references, size_t count, const float *values, size_t value_count) {
    REQUIRE(count == 1 && value_count == V(SIZE) && value_count <= MAX_SIZE);
    for (size_t i = 0; i < value_count; i++) plant->state.vector[i] = values[i];
    return OK;
}
int fmi3DoStep(Plant *plant, double time, double step, bool is_final, bool *event, bool *terminate, bool *early, double *end) {
    *event = *early = false, *end = time + step;
    return do_step(plant, time, step, terminate);
}
int fmi3CompletedIntegratorStep(Plant *plant, bool is_final, bool *event, bool *terminate) { return *event = *terminate = false, complete_step(plant); }
int fmi3UpdateDiscreteStates(Plant *plant, bool *needs_iteration, bool *terminate, bool *nominals, bool *states, bool *has_next_time, double *next_time) {
    *nominals = false, *states = *has_next_time = true;
    return update_discrete_states(plant, needs_iteration, terminate, next_time);
}
int fmi3GetNumberOfContinuousStates(Plant *plant, size_t *count) { return *count = 3, OK; }
int fmi3GetNumberOfEventIndicators(Plant *plant, size_t *count) { return *count = 1, OK; }
