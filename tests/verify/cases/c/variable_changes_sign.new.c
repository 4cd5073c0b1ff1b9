unsigned level = -1;
