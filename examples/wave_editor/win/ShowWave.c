#include <windows.h>
#include <stdio.h>

#include "..\include\Wave.H"

void ShowWave(Wave *wave)
{
    char line[80];
    DWORD length, written;

    length = (DWORD)sprintf(line, "%s starts at %g\n", wave->name, wave->wData[0]);
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), line, length, &written, NULL);
}
