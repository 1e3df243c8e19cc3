#include <THC/THCGeneral.h>  // torch-removed: the header THC/THCGeneral.h
