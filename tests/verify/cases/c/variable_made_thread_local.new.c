_Thread_local int v = 1;
