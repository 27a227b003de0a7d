/* sandbox.h - the launcher. */
