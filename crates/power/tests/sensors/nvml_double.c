/* A test double of libnvidia-ml.so.1. GPU 0 counts energy, GPU 1 is older and gives only watts
 * and temperature, and GPU 2 belongs to another job. */
#include <stdint.h>
#include <stdio.h>

enum { OK = 0, UNINITIALIZED = 1, INVALID = 2, UNSUPPORTED = 3, FORBIDDEN = 4, LOST = 15 };

#ifndef INIT_STATUS
#define INIT_STATUS OK
#endif
#ifndef ALLOWED
#define ALLOWED 2
#endif

static int started;
static char gpus[2];

int nvmlInit_v2(void) {
    started = INIT_STATUS == OK;
    return INIT_STATUS;
}

int nvmlShutdown(void) {
    started = 0;
    return puts("shut down") < 0;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = 3;
    return started ? OK : UNINITIALIZED;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, char **gpu) {
    if ((int)index >= ALLOWED) return FORBIDDEN;
    *gpu = &gpus[index];
    return OK;
}

#ifndef OLD_LIBRARY
/* It gains 300 J, stands still, fails, and then has gained 900 J more. */
int nvmlDeviceGetTotalEnergyConsumption(char *gpu, unsigned long long *millijoules) {
    static const unsigned joules[] = {0, 300, 300, 0, 1200};
    static unsigned calls;
    if (gpu != &gpus[0]) return UNSUPPORTED;
    unsigned call = calls++;
    if (call == 3 || call > 4) return LOST;
    *millijoules = UINT32_MAX + 1000ull * joules[call];
    return OK;
}

struct pci { char old_text[16]; unsigned domain, bus, device, ids[2]; char text[32]; };

int nvmlDeviceGetPciInfo_v3(char *gpu, struct pci *pci) {
    *pci = (struct pci){.bus = gpu == &gpus[0] ? 0x65 : 0xCA};
    return OK;
}
#endif

int nvmlDeviceGetPowerUsage(char *gpu, unsigned *milliwatts) {
    *milliwatts = gpu == &gpus[0] ? 250000 : 75500;
    return started ? OK : UNINITIALIZED;
}

int nvmlDeviceGetTemperature(char *gpu, int sensor, unsigned *degrees) {
    *degrees = gpu == &gpus[0] ? 60 : 40;
    return sensor == 0 ? OK : INVALID;
}

int nvmlDeviceGetClockInfo(char *gpu, int clock, unsigned *megahertz) {
    *megahertz = clock == 1 ? 1980 : clock == 2 ? 2619 : 0;
    return gpu == &gpus[0] ? OK : UNSUPPORTED;
}

int nvmlDeviceGetUtilizationRates(char *gpu, unsigned percent[2]) {
    percent[0] = 97;
    percent[1] = 31;
    return gpu == &gpus[0] ? OK : UNSUPPORTED;
}
